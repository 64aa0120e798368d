# The baseline's network for the residential area, on the STFT. `--set data.fold=N` picks a fold.
base: _paper.yaml
classes: [(object) banging, bird singing, car passing by, children shouting, people speaking, people walking,
          wind blowing]
network:
  {channels: [4, 16, 32, 4], kernel: 4, band_pools: [2, 2, 2, 2], primary_kernel: 3, primary_capsules: 7,
   primary_size: 16, class_size: 8, kernel_penalty: 0}
data: {scene: residential_area}
