base: _home.yaml
name: home-10s
description: Household sounds. A small TFD network on sliding 10 s windows, as in the paper.
reference_clips: 1500
start_from: home-10s
network:
  gru_units: 96
data:
  batch_size: 14
optimiser:
  steps: 6000
  last_cycle_share: 0.12
  rate: 0.0015
validate_every: 2200
