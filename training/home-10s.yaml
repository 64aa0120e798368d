base: _home.yaml
name: home-10s
description: Household sounds. A small TFD network on sliding 10 s windows, as in the paper.
reference_clips: 1500
start_from: home
pretrained: {weight: 2}
data:
  batch_size: 14
optimiser:
  steps: 4000
  last_cycle_share: 1/10
  rate: 0.0015
  static_share: 0.85
validate_every: 1200
