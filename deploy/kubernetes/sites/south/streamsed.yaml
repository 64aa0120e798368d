model: home-plus # the image makes it as it is built

streams:
  gate:
    source: rtsp://gate.south.example/audio
    username: viewer
    password: ${CAMERA_PASSWORD}

server:
  public_urls: [http://streamsed-south:8765]

mqtt:
  host: broker.example # the same for every site
  prefix: streamsed/south # each site's own
  username: streamsed
  password: ${MQTT_PASSWORD}
