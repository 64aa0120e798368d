# Table II, the terms of the pooling. Its other rows are fdy.yaml and tfd.yaml.
base: tfd.yaml
variants:
  ta: {network: {pooling_terms: [time]}}
  va: {network: {pooling_terms: [velocity]}}
  avg-ta: {network: {pooling_terms: [mean, time]}}
  avg-va: {network: {pooling_terms: [mean, velocity]}}
  ta-va: {network: {pooling_terms: [time, velocity]}}
