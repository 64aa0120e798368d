# One microphone in a nursery: streamsed listen --config configs/microphone.yaml
streams:
  nursery:
    device: USB # part of its name, as `streamsed devices` shows it
    labels: [baby_cry, cough, smoke_alarm]
    thresholds:
      baby_cry: 0.4
