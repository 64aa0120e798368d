# The baseline's network for the home scene, on the STFT. `--set data.fold=N` picks a fold.
base: _paper.yaml
classes: [(object) rustling, (object) snapping, cupboard, cutlery, dishes, drawer, glass jingling, object impact,
          people walking, washing dishes, water tap running]
data: {scene: home}
