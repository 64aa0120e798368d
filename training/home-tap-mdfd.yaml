# The first member of home-fused, which scripts/make-models puts together.
base: _sound-bank.yaml
description: Household sounds. A small TAP+MDFD network on sliding 10 s windows.
reference_clips: 1000
network:
  branches: [&plain [1, 1, 1, 1], *plain, *plain, [1, 2, 3, 3]]
  branch_share: 1/5
  dilate_time: true
  gru_units: 96
data:
  batch_size: 10
optimiser: {steps: 3000, decay_share: 1, static_share: 0.88}
median_frames: 7
validate_every: 3000  # at the end alone: choosing a checkpoint on the dev scenes would spoil their held-out half
