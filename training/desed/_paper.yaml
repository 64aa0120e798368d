# The front end, network and training that all rows of Nam and Park's tables share. --data names DESED's folder.
description: A network of Nam and Park's paper on temporal attention pooling, trained on DESED.
classes: [Alarm_bell_ringing, Blender, Cat, Dishes, Dog, Electric_shaver_toothbrush, Frying, Running_water, Speech,
          Vacuum_cleaner]
front_end:
  {fft_size: 2048, window_size: 2048, hop_size: 256, window: symmetric_hamming, mels: 128, low_hz: 0, high_hz: 8000,
   power: 1}
network:
  width: 32
  shapes:
    - {widths: 1, pool: [2, 2]}
    - {widths: 2, pool: [2, 2]}
    - {widths: 4, pool: [1, 2]}
    - {widths: 8, pool: [1, 2]}
    - {widths: 8, pool: [1, 2]}
    - {widths: 8, pool: [1, 2]}
    - {widths: 8, pool: [1, 2], dilated: false}
  scaling: minmax
  activation: gate
  block_dropout: 0.5
  head_dropout: 0.5
data:
  kind: desed
optimiser:
  {kind: adam, epochs: 200, rate: 0.001, warmup_steps: null, decay_share: 0, largest_gradient: null,
   mixed_precision: false}
median_frames: 7
