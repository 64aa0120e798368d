# One microphone in a nursery: streamsed listen --config configs/microphone.yaml
# For far fewer false alarms, run `streamsed import yamnet --with home --name home-plus` and add:
# model: home-plus
streams:
  nursery:
    device: USB # part of its name, as `streamsed devices` shows it
    labels: [baby_cry, cough, smoke_alarm]
    thresholds:
      baby_cry: 0.4
