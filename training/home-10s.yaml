base: _sound-bank.yaml
name: home-10s
description: Household sounds. A small TFD network on sliding 10 s windows, as in the paper.
further_classes: [laughing, sneezing, breathing, footsteps, clapping, keyboard_typing, door_wood_creaks, microwave,
                  boiling_water, water_drops, drilling, chainsaw, fireworks, church_bells, chirping_birds, street_music]
reference_clips: 1500
network:
  gru_units: 96
data:
  batch_size: 10
optimiser:
  steps: 4500
  rate: 0.003
  weight_decay: 0.06
  decay_share: 1
  static_share: 0.88
start_from: home  # its convolutions
validate_every: 1500
tuning:
  precision: 0.86
