# The baseline: ordinary convolutions alone.
base: _paper.yaml
