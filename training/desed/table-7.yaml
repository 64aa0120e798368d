# Table VII, TAP with several branches. Its other rows are tfd.yaml, mdfd.yaml and tap-mdfd.yaml.
# A name gives the width, the number of undilated branches, and the dilated ones.
base: tap-mdfd.yaml
variants:
  w32-1x2:
    network: {width: 32, branch_share: 1/4, branches: [&1 [1, 1, 1, 1], *1]}
  w32-1x3:
    network: {width: 32, branch_share: 1/4, branches: [*1, *1, *1]}
  w32-1x5:
    network: {width: 32, branch_share: 1/8, branches: [*1, *1, *1, *1, *1]}
  w32-1x6:
    network: {width: 32, branch_share: 1/8, branches: [*1, *1, *1, *1, *1, *1]}
  w32-1x10:
    network: {width: 32, branch_share: 1/16, branches: [*1, *1, *1, *1, *1, *1, *1, *1, *1, *1]}
  w32-1x11:
    network: {width: 32, branch_share: 1/16, branches: [*1, *1, *1, *1, *1, *1, *1, *1, *1, *1, *1]}
  w32-1x12:
    network: {width: 32, branch_share: 1/16, branches: [*1, *1, *1, *1, *1, *1, *1, *1, *1, *1, *1, *1]}
  w48-1x5:
    network: {width: 48, branch_share: 1/6, branches: [*1, *1, *1, *1, *1]}
  w40-1x4:
    network: {width: 40, branch_share: 1/5, branches: [*1, *1, *1, *1]}
  w40-1x3-223:
    network: {width: 40, branch_share: 1/5, branches: [*1, *1, *1, [1, 2, 2, 3]]}
  w40-1x2-223-233:
    network: {width: 40, branch_share: 1/5, branches: [*1, *1, [1, 2, 2, 3], [1, 2, 3, 3]]}
  w40-1x1-23-223-233:
    network: {width: 40, branch_share: 1/5, branches: [*1, [1, 1, 2, 3], [1, 2, 2, 3], [1, 2, 3, 3]]}
