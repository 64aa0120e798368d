# What the second paper's networks share. --data names TUT-sound-events-2016-development.
description: A capsule network of the paper on fusing several time-frequency representations, trained on TUT-SED 2016.
front_end:
  {channels: 2, fft_size: 1024, window_size: 640, hop_size: 320, window: hamming, mels: null, mel_scale: slaney,
   low_hz: 0, high_hz: 8000, power: 1}
network:
  kind: capsules
data:
  kind: tut
optimiser:
  {kind: adadelta, epochs: 100, patience: 20, rate: 1.0, warmup_steps: 0, decay_share: 0, largest_gradient: null,
   mixed_precision: false}
median_frames: 1
