base: _home.yaml
name: home
description: Household sounds. A streaming TFD network, which computes each frame once and reports onsets early.
reference_clips: 2300
network:
  gru_units: 160
  causal: {lookahead_steps: 4}
data:
  batch_size: 32
  clip_seconds: 5.12
  scenes: {lasting: 0.4}
optimiser:
  steps: 25000
  rate: 0.0025
distillation: {model: home-10s, share: 0.11}
validate_every: 3125
tuning:
  median_lengths: [3, 5, 7, 9]
  precision: 0.88
  lowest_threshold: 0.45
  delay_cost: 0.55
  release_odds: 2.5
  steady: [blender, frying, running_water, siren, vacuum_cleaner]
  gap_share: 0.1
  longest_gap_seconds: 0.5
decoder:
  smoke_alarm: {threshold: 0.8}
  # Tuning picks 0.5, at which the dev backgrounds give over two false alarms an hour.
  snore: {threshold: 0.72, early_threshold: 0.72, release_odds: 2.5, min_seconds: 0.12, gap_seconds: 0.07}
