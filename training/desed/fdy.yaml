# Frequency-dynamic convolution.
base: tfd.yaml
network:
  pooling_terms: [mean]
