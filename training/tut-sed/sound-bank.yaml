# The second paper's experiment at a size for two cores. --data names a sound bank.
# Against the baseline, the network pools in time, ignores the gain, and trains with the bundled models' optimiser.
base: ../_sound-bank.yaml
description: A small capsule network trained on the sound bank.
front_end: {fft_size: 1024, window: hamming, mel_scale: slaney}
network:
  {kind: capsules, scaling: contrast, channels: [12, 32, 64, 64], kernel: 3, band_pools: [2, 2, 2, 2],
   time_pools: [2, 2, 2], primary_kernel: 3, primary_capsules: 6, primary_size: 8, class_size: 8, dropout: 0,
   norm_momentum: 0.1, kernel_penalty: 0}
data: {batch_size: 16, clip_seconds: 5.12, takes: 0.3}
optimiser: {steps: 1600, static_share: 0, decay_share: 1, mixed_precision: false}
validate_every: 1600  # at the end alone: choosing a checkpoint on the dev scenes would spoil their held-out half
median_frames: 5
variants:
  mel-40: {front_end: {mels: 40}}
  mel-64: {front_end: {mels: 64}}
  mel-128: {front_end: {mels: 128}}
  mel-256: {front_end: {mels: 256}}
  mel-512: {front_end: {mels: 512}}
  stft-1024: {front_end: {mels: null}}
  stft-2048: {front_end: {mels: null, fft_size: 2048}}
