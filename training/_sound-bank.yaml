# What every recipe for a sound bank shares, the papers' experiments too. --data names the bank: see docs/how-to/training.md.
licence: >-
  Non-commercial use only, with attribution and share-alike (CC BY-NC-SA 4.0),
  since many of the recordings that it was trained on allow no more.
credits: >-
  Trained on recordings from ESC-50, UrbanSound8K, Kitchen20, LibriSpeech, Common Voice and other public collections.
  CREDITS.md, beside the bundled models, names them all, with their authors and licences.
classes: [alarm, baby_cry, blender, car_horn, cat, cough, dishes, dog, frying, glass_break, knock, running_water,
          siren, smoke_alarm, snore, speech, toilet_flush, vacuum_cleaner]
notes:
  - >-
    Every smoke_alarm that it was trained or measured on is synthetic: it has not been tried on a real one.
    `alarm` covers smoke alarms too.
network:
  width: 16
  shapes:
    - {widths: 1, stride: [2, 2]}
    - {widths: 2, stride: [2, 2]}
    - {widths: 4, stride: [1, 2]}
    - {widths: 6, stride: [1, 2]}
    - {widths: 8, stride: [1, 2]}
  dynamic_blocks: [2, 3]
  temperature: 4  # at the paper's 45, the basis kernels stay evenly mixed for the whole of a short run
  gru_layers: 1
  scores_per_step: 2
data:
  kind: mixtures
  scenes:
    events_per_minute: 13
    sustained: [alarm, baby_cry, blender, frying, running_water, siren, smoke_alarm, vacuum_cleaner, airplane,
                boiling_water, chainsaw, drilling, engine, hair_dryer, helicopter, microwave, music, power_tool, shaver,
                street_music]
    repeated: [alarm, baby_cry, cat, dog, snore, speech, laughing]
    weights: {speech: 2, cough: 1.6, dishes: 1.5, dog: 1.6, glass_break: 1.6, snore: 1.2, alarm: 1.2, baby_cry: 1.2,
              cat: 1.3, knock: 1.2, smoke_alarm: 0.5, siren: 0.8, toilet_flush: 0.8, vacuum_cleaner: 0.8,
              music: 3, street_music: 2, instrument: 2, beeper: 2.5, chime: 1.5, laughing: 1.5, sneezing: 1.5}
    synthetic: {smoke_alarm: 1, alarm: 0.5, siren: 0.25, car_horn: 0.2, beeper: 1, phone_ring: 0.7, music: 0.5, chime: 1,
                hum: 1, wind: 0.25}
    implies: {smoke_alarm: alarm}
optimiser:
  rate: 0.006
  weight_decay: 0.1
  static_share: 0.8
decoder:
  # Synthetic alarms are found at any threshold, so tuning would pick a low one. T4 sounds for 0.7 s, and rests for 5.
  smoke_alarm: {threshold: 0.75, min_seconds: 0.6, gap_seconds: 5.5}
