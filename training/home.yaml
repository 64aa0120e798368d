base: _sound-bank.yaml
name: home
description: Household sounds. A streaming TFD network, which computes each frame once and reports onsets early.
network:
  gru_units: 160
  causal: {lookahead_steps: 4}
data:
  batch_size: 32
  clip_seconds: 5.12
optimiser:
  steps: 6000
