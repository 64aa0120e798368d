# Eight dynamic branches, as in the authors' code: after a stem, in every block, and dilated in time too.
base: fdy.yaml
network:
  width: 44
  stem_channels: 16
  dynamic_blocks: [1, 2, 3, 4, 5, 6, 7]
  branches: [&plain [1, 1, 1, 1], *plain, *plain, *plain, *plain, [1, 1, 2, 3], [1, 2, 2, 3], [1, 2, 3, 3]]
  branch_share: 1/11
  dilate_time: true
