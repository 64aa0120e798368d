# The first member of home-fused.
base: _home.yaml
description: Household sounds. A small TAP+MDFD network on sliding 10 s windows.
reference_clips: 1000
network:
  shapes:
    - {widths: 1, stride: [2, 2]}
    - {widths: 2, stride: [2, 2]}
    - {widths: 4, stride: [1, 2]}
    - {widths: 6, stride: [1, 2]}
    - {widths: 8, stride: [1, 2]}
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
