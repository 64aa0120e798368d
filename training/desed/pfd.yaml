# FDY for an eighth of the channels.
base: fdy.yaml
network:
  branch_share: 1/8
