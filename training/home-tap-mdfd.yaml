# The first member of home-fused, which scripts/make-models puts together.
base: _home.yaml
description: Household sounds. A small TAP+MDFD network on sliding 10 s windows.
reference_clips: 1000
network:
  branches: [&plain [1, 1, 1, 1], *plain, *plain, [1, 2, 3, 3]]
  branch_share: 1/5
  dilate_time: true
  gru_units: 96
data:
  batch_size: 14
# The fused model is tuned on the held-out collections, so its members have no last cycle and no tuning of their own.
optimiser: {steps: 3500, static_share: 0.92, last_cycle_share: 0}
tuning: null
median_frames: 7
validate_every: 3500  # at the end alone: choosing a checkpoint on the dev scenes would spoil their held-out half
