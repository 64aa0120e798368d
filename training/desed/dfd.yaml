# FDY with basis kernels that are dilated along frequency.
base: fdy.yaml
network:
  branches: [[1, 2, 3, 3]]
