# A network for each of the paper's representations, to be fused.
base: residential.yaml
variants:
  stft-1024: {}
  stft-2048: {front_end: {fft_size: 2048}}
  mel-40: {front_end: {mels: 40}}
  mel-64: {front_end: {mels: 64}}
  mel-128: {front_end: {mels: 128}}
  mel-256: {front_end: {mels: 256}}
  mel-512: {front_end: {mels: 512}}
