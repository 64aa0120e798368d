# Cameras, a microphone and a spare phone, reported to Home Assistant.
# Needs CAMERA_PASSWORD and MQTT_PASSWORD in the environment.
# For far fewer false alarms, run `streamsed import yamnet --with home --name home-plus` and add:
# model: home-plus
labels: [alarm, smoke_alarm, baby_cry, dog, glass_break, knock]

streams:
  porch:
    source: rtsp://porch-camera.example:554/stream1
    username: viewer
    password: ${CAMERA_PASSWORD}
    rules:
      dog: {min_level_dbfs: -45} # not the one down the road
  kitchen:
    device: USB
    labels: [smoke_alarm, glass_break, running_water]
  bedroom:
    ingest: true # an ESP32, or a phone with the page open

mqtt:
  host: homeassistant.example
  username: streamsed
  password: ${MQTT_PASSWORD}
  alerts:
    dog: {min_duration: 2, hold: 60} # not for a single bark
    running_water: {min_duration: 300} # a tap that was left on
