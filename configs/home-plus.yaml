# The best detector, on the default microphone. Make the model once, and then listen:
#   streamsed import yamnet --with home --name home-plus
#   streamsed listen --config configs/home-plus.yaml
model: home-plus
# `streamsed models home-plus --search WORD` finds more among its 535 classes.
labels: [alarm, baby_cry, dog, doorbell, glass_break, knock, phone_ring, scream, smoke_alarm]
streams:
  mic:
    device: default
