# Frequency-dynamic convolution with temporal attention pooling.
base: _paper.yaml
network:
  dynamic_blocks: [2, 3, 4, 5, 6, 7]
