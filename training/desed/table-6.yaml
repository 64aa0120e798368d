# Table VI, TAP for a share of the channels. Its other rows are crnn.yaml, pfd.yaml and tfd.yaml.
base: tfd.yaml
variants:
  tap-pfd-1of32: {network: {branch_share: 1/32}}
  tap-pfd-1of16: {network: {branch_share: 1/16}}
  tap-pfd-1of8: {network: {branch_share: 1/8}}
  tap-pfd-2of8: {network: {branch_share: 2/8}}
  tap-pfd-3of8: {network: {branch_share: 3/8}}
  tap-pfd-4of8: {network: {branch_share: 4/8}}
  tap-pfd-5of8: {network: {branch_share: 5/8}}
  tap-pfd-6of8: {network: {branch_share: 6/8}}
  tap-pfd-7of8: {network: {branch_share: 7/8}}
