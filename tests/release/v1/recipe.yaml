# A streaming network of a few thousand parameters, which tells beeps from hisses.
name: tiny
classes: [beep, hiss]
network:
  width: 2
  shapes:
    - {widths: 1, stride: [2, 2]}
    - {widths: 1, stride: [2, 2]}
    - {widths: 2, stride: [1, 2]}
    - {widths: 2, stride: [1, 2]}
  dynamic_blocks: [2]
  gru_layers: 1
  gru_units: 8
  scores_per_step: 2
  causal: {lookahead_steps: 2}
data: {kind: mixtures, batch_size: 6, clip_seconds: 2.56, scenes: {events_per_minute: 40}}
optimiser: {steps: 200, warmup_steps: 5, rate: 0.02}
validate_every: 170
tuning: {median_lengths: [3, 5]}
