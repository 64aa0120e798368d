# The paper's best network: four dynamic branches, each with its own temporal attention pooling.
base: tfd.yaml
network:
  width: 40
  branches: [&plain [1, 1, 1, 1], *plain, *plain, [1, 2, 3, 3]]
  branch_share: 1/5
  dilate_time: true
