# What the bundled models share. --data names a sound bank: see docs/training.md.
licence: >-
  Non-commercial use only, with attribution and share-alike (CC BY-NC-SA 4.0),
  since many of the recordings that it was trained on allow no more.
credits: >-
  Trained on recordings from ESC-50, UrbanSound8K, Kitchen20, LibriSpeech, Common Voice and other public collections.
  CREDITS.md, beside the bundled models, names them all, with their authors and licences.
classes: [alarm, baby_cry, blender, car_horn, cat, cough, dishes, dog, frying, glass_break, knock, running_water,
          siren, snore, speech, toilet_flush, vacuum_cleaner]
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
    sustained: [alarm, baby_cry, blender, frying, running_water, siren, speech, vacuum_cleaner, airplane, boiling_water,
                chainsaw, drilling, engine, hair_dryer, helicopter, microwave, music, power_tool, shaver, street_music]
    weights: {speech: 2, cough: 1.5, dishes: 1.5, dog: 1.5, glass_break: 1.5, snore: 1.3}
optimiser:
  rate: 0.006
  weight_decay: 0.1
  static_share: 0.8
