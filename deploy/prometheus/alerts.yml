groups:
  - name: streamsed
    rules:
      - alert: StreamsedDown
        expr: up{job="streamsed"} == 0 or absent(up{job="streamsed"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "streamsed does not answer at {{ $labels.instance }}"

      - alert: StreamDeaf
        expr: >-
          rate(streamsed_audio_seconds_total[1m]) == 0
          unless on (instance, stream) streamsed_stream_state{state="paused"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} hears nothing"

      # A slow or flapping source, or a machine with too many streams.
      - alert: StreamLagging
        expr: >-
          (rate(streamsed_audio_seconds_total[2m]) < 0.95 or rate(streamsed_dropped_audio_seconds_total[2m]) > 0.01)
          unless on (instance, stream) streamsed_stream_state{state="paused"} == 1
          unless on (instance, stream) rate(streamsed_audio_seconds_total[2m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} is missing some of its audio"

      - alert: StreamTooFast
        expr: rate(streamsed_audio_seconds_total[2m]) > 1.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} sends more samples than it declares, so it is heard at the wrong pitch"

      - alert: StreamSilent
        expr: streamsed_stream_state{state="silent"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} sends only digital silence, and may be muted"

      - alert: StreamsedProblem
        expr: streamsed_problem == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.part }} is failing at {{ $labels.instance }}"
