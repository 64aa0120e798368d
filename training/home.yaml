base: _sound-bank.yaml
name: home
description: Household sounds. A streaming TFD network, which computes each frame once and reports onsets early.
further_classes: [laughing, sneezing, breathing, footsteps, clapping, keyboard_typing, door_wood_creaks, microwave,
                  boiling_water, water_drops, drilling, chainsaw, fireworks, church_bells, chirping_birds, street_music]
reference_clips: 2300
network:
  gru_units: 160
  causal: {lookahead_steps: 4}
data:
  batch_size: 24
  clip_seconds: 5.12
optimiser:
  steps: 17000
  rate: 0.004
  weight_decay: 0.06
  decay_share: 1
  static_share: 0.88
validate_every: 2000
tuning:
  median_lengths: [3, 5, 7, 9]
  precision: 0.88
  release_odds: 2.5
  steady: [blender, frying, running_water, siren, vacuum_cleaner]
  gap_share: 0.1
  longest_gap_seconds: 0.5
decoder: {smoke_alarm: {threshold: 0.95}}  # with no weak mask, its scores run higher
