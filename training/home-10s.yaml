base: _home.yaml
name: home-10s
description: Household sounds. A small TFD network on sliding 10 s windows, as in the paper.
reference_clips: 1500
network:
  gru_units: 96
data:
  batch_size: 14
optimiser:
  steps: 22000
  rate: 0.003
validate_every: 4400
tuning:
  precision: 0.86
