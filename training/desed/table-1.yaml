# Table I, saliency. Its other rows are fdy.yaml, and `ta` of table-2.yaml.
base: tfd.yaml
variants:
  ta-raw: {network: {pooling_terms: [time], saliency: false}}
