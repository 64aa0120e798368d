# The other two members of home-fused.
base: _home.yaml
description: Household sounds. A small capsule network.
pretrained: null
front_end: {fft_size: 1024, window: hamming, mel_scale: slaney}
network:
  {kind: capsules, scaling: contrast, channels: [12, 32, 64, 64], kernel: 3, band_pools: [2, 2, 2, 2],
   time_pools: [2, 2, 2], primary_kernel: 3, primary_capsules: 6, primary_size: 8, class_size: 8, dropout: 0,
   norm_momentum: 0.1, kernel_penalty: 0}
data: {batch_size: 16, clip_seconds: 5.12, takes: 0.3}
optimiser: {steps: 2400, rate: 0.006, static_share: 0, decay_share: 1, mixed_precision: false}
validate_every: 2400
tuning: null  # the fused model is tuned
variants:
  mel-64: {front_end: {mels: 64}}
  mel-128: {front_end: {mels: 128}}
