# Table V, TAP with dilated kernels. Its first row is tfd.yaml.
base: tfd.yaml
variants:
  tap-dfd-2: {network: {branches: [[1, 1, 1, 2]]}}
  tap-dfd-3: {network: {branches: [[1, 1, 1, 3]]}}
  tap-dfd-23: {network: {branches: [[1, 1, 2, 3]]}}
  tap-dfd-223: {network: {branches: [[1, 2, 2, 3]]}}
  tap-dfd-233: {network: {branches: [[1, 2, 3, 3]]}}
