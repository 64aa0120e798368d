base: _sound-bank.yaml
name: home
description: Household sounds. A streaming TFD network, which computes each frame once and reports onsets early.
network:
  gru_units: 160
  causal: {lookahead_steps: 4}
data:
  batch_size: 24
  clip_seconds: 5.12
optimiser:
  steps: 8500
tuning:
  median_lengths: [3, 5, 7, 9]
  precision: 0.86
  release_odds: 2.5
  steady: [blender, frying, running_water, siren, vacuum_cleaner]
  gap_share: 0.1
  longest_gap_seconds: 0.5
