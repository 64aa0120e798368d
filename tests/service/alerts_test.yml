# For `promtool test rules`. Samples are 15 s apart.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 15s
tests:
  - interval: 15s
    input_series:
      - {series: 'up{job="streamsed", instance="a"}', values: 1x40}
      - {series: 'up{job="streamsed", instance="b"}', values: 0x40}
      - {series: 'streamsed_audio_seconds_total{instance="a", stream="well"}', values: 0+15x40}
      - {series: 'streamsed_audio_seconds_total{instance="a", stream="dead"}', values: 90x40}
      - {series: 'streamsed_audio_seconds_total{instance="a", stream="paused"}', values: 90x40}
      - {series: 'streamsed_audio_seconds_total{instance="a", stream="slow"}', values: 0+10x40}
      - {series: 'streamsed_audio_seconds_total{instance="a", stream="fast"}', values: 0+45x40}
      - {series: 'streamsed_audio_seconds_total{instance="a", stream="gappy"}', values: 0+15x40}
      - {series: 'streamsed_dropped_audio_seconds_total{instance="a", stream="well"}', values: 0x40}
      - {series: 'streamsed_dropped_audio_seconds_total{instance="a", stream="gappy"}', values: 0+1x40}
      - {series: 'streamsed_stream_state{instance="a", stream="paused", state="paused"}', values: 1x40}
      - {series: 'streamsed_stream_state{instance="a", stream="dead", state="paused"}', values: 0x40}
      - {series: 'streamsed_stream_state{instance="a", stream="muted", state="silent"}', values: 1x40}
      - {series: 'streamsed_stream_state{instance="a", stream="well", state="silent"}', values: 0x40}
      - {series: 'streamsed_problem{instance="a", part="mqtt"}', values: 1x40}
      - {series: 'streamsed_problem{instance="a", part="history"}', values: 0x40}
    promql_expr_test:
      - expr: count by (alertname, instance, stream, part) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="StreamsedDown", instance="b"}', value: 1}
          - {labels: '{alertname="StreamDeaf", instance="a", stream="dead"}', value: 1}
          - {labels: '{alertname="StreamLagging", instance="a", stream="slow"}', value: 1}
          - {labels: '{alertname="StreamLagging", instance="a", stream="gappy"}', value: 1}
          - {labels: '{alertname="StreamTooFast", instance="a", stream="fast"}', value: 1}
          - {labels: '{alertname="StreamSilent", instance="a", stream="muted"}', value: 1}
          - {labels: '{alertname="StreamsedProblem", instance="a", part="mqtt"}', value: 1}
