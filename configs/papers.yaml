# Both papers in one model, on the default microphone: streamsed listen --config configs/papers.yaml
# home-fused is a TAP+MDFD network and two capsule networks. Its file holds the weak mask, the median filters,
# the fusion's weights and the fused thresholds.
model: home-fused
provider: auto # CUDA where it is there and faster
hop: 1 # seconds by which the windows slide. A longer hop costs less, and reports later
streams:
  mic:
    device: default # or part of a name, as `streamsed devices` shows it
