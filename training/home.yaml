base: _home.yaml
name: home
description: Household sounds. A streaming TFD network, which computes each frame once and reports onsets early.
reference_clips: 2300
network:
  gru_units: 160
  causal: {lookahead_steps: 4}
data:
  batch_size: 64
  clip_seconds: 2.56
optimiser:
  steps: 10500
tuning:
  median_lengths: [3, 5, 7, 9]
  delay_cost: 0.55
  release_odds: 2.5
  steady: [blender, frying, running_water, siren, vacuum_cleaner, music]
  gap_share: 0.1
  longest_gap_seconds: 0.5
