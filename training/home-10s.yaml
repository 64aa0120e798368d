base: _sound-bank.yaml
name: home-10s
description: Household sounds. A small TFD network on sliding 10 s windows, as in the paper.
network:
  gru_units: 96
optimiser:
  steps: 6000
