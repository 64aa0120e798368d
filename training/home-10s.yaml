base: _sound-bank.yaml
name: home-10s
description: Household sounds. A small TFD network on sliding 10 s windows, as in the paper.
network:
  gru_units: 96
data:
  batch_size: 10
optimiser:
  steps: 4000
tuning:
  precision: 0.86
