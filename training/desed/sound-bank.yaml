# The paper's experiment at a size for two cores, on a sound bank that scripts/bank_as_desed.py wrote in DESED's layout.
# So short a run learns next to nothing with the paper's optimiser and loss, so these are the bundled models'.
base: ../_sound-bank.yaml
description: A small network trained with a mean teacher on the sound bank.
classes: [alarm, baby_cry, blender, car_horn, cat, cough, dishes, dog, frying, glass_break, knock, running_water,
          siren, snore, speech, toilet_flush, vacuum_cleaner]  # those with recordings
notes: []
network: {gru_units: 96, scores_per_step: 1}
data:
  kind: desed
  batch_sizes: [4, 4, 8]
  positive_weight: 3
  weak_weight: 0.25
  teacher_decay: 0.99
optimiser: {steps: 4500, static_share: 0, mixed_precision: false}
median_frames: 7
validate_every: 1500
variants:
  crnn: {network: {dynamic_blocks: []}}
  fdy: {network: {pooling_terms: [mean]}}
  tfd: {}
  tfd-supervised: {data: {mean_teacher: false}}
