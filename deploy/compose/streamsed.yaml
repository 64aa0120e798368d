model: home-plus # the image makes it as it is built

streams:
  porch:
    source: rtsp://porch-camera.example:554/stream1
    username: viewer
    password: ${CAMERA_PASSWORD}

server:
  public_urls: [http://streamsed:8765] # the name that Prometheus uses

mqtt:
  host: mosquitto
  username: streamsed
  password: ${MQTT_PASSWORD}
