# The other two members of home-fused. They are those of tut-sed/sound-bank, with the classes and scenes of `home`.
base: _home.yaml
description: Household sounds. A small capsule network.
pretrained: null
front_end: {fft_size: 1024, window: hamming, mel_scale: slaney}
network:
  {kind: capsules, scaling: contrast, channels: [12, 32, 64, 64], kernel: 3, band_pools: [2, 2, 2, 2],
   time_pools: [2, 2, 2], primary_kernel: 3, primary_capsules: 6, primary_size: 8, class_size: 8, dropout: 0,
   norm_momentum: 0.1, kernel_penalty: 0}
data: {batch_size: 16, clip_seconds: 5.12, takes: 0.3}
optimiser: {steps: 2000, rate: 0.006, warmup_steps: 50, static_share: 0, last_cycle_share: 0}
tuning: null
validate_every: 2000
variants:
  mel-64: {front_end: {mels: 64}}
  mel-128: {front_end: {mels: 128}}
