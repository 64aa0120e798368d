# The first member of home-fused.
base: _home.yaml
description: Household sounds. A small TAP+MDFD network on sliding 10 s windows.
reference_clips: 1000
network:
  branches: [&plain [1, 1, 1, 1], *plain, *plain, [1, 2, 3, 3]]
  branch_share: 1/5
  dilate_time: true
  gru_units: 96
data:
  batch_size: 10
optimiser: {steps: 8000, rate: 0.005}
median_frames: 7
validate_every: 8000
tuning: null  # the fused model is tuned
