# What home and home-10s share.
base: _sound-bank.yaml
further_classes: [laughing, sneezing, breathing, footsteps, clapping, keyboard_typing, door_wood_creaks, microwave,
                  boiling_water, water_drops, drilling, chainsaw, fireworks, church_bells, chirping_birds, street_music]
data:
  takes: 1.6
  scenes: {events_per_minute: 18, others_per_minute: 9, snr_db: [4, 29], equaliser_db: 3.3, varied: 0.75, swelling: 0.25}
  other_weight: 0.5
  edge_weight: 2
  event_weight: 2
optimiser:
  weight_decay: 0.06
  decay_share: 1
  static_share: 0.88
start_from: home
