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
  batch_size: 48
  clip_seconds: 5.12
  takes: 1.2
  scenes: {events_per_minute: 18, others_per_minute: 9, snr_db: [4, 29], equaliser_db: 3.3, varied: 0.75, swelling: 0.25}
  other_weight: 0.5
  edge_weight: 2
  event_weight: 2
optimiser:
  steps: 8300
  rate: 0.0028
  weight_decay: 0.06
  decay_share: 1
  static_share: 0.88
validate_every: 4150
tuning:
  median_lengths: [3, 5, 7, 9]
  precision: 0.88
  delay_cost: 0.4
  release_odds: 2.5
  steady: [blender, frying, running_water, siren, vacuum_cleaner]
  lasting_release: 0.003
  gap_share: 0.1
  longest_gap_seconds: 0.5
decoder: {smoke_alarm: {threshold: 0.8}}  # just above the alarm clock that it likes best
