base: _home.yaml
name: home-10s
description: Household sounds. A small TFD network on sliding 10 s windows, as in the paper.
notes:
  - >-
    smoke_alarm was trained on synthetic alarms and five real ones, and is measured on synthetic ones alone.
    It often misses one that is loud enough to clip the microphone. `alarm` covers smoke alarms too.
reference_clips: 1500
network:
  gru_units: 96
data:
  batch_size: 14
optimiser:
  steps: 6500
