# A site behind a proxy, with clips. Needs CAMERA_PASSWORD and STREAMSED_TOKEN in the environment.
# For far fewer false alarms, run `streamsed import yamnet --with home --name home-plus` and add:
# model: home-plus
labels: [alarm, car_horn, glass_break, siren, smoke_alarm, speech]

streams:
  dock-1: &camera
    source: rtsp://dock-1.example/audio
    username: viewer
    password: ${CAMERA_PASSWORD}
  dock-2:
    <<: *camera
    source: rtsp://dock-2.example/audio
    channel: 1
    thresholds: {car_horn: 0.8} # fork-lifts pass here all day
  yard:
    source: http://icecast.example:8000/yard.mp3
    model: home-10s

server:
  host: 0.0.0.0
  public_urls: [https://warehouse.example/sound/]

history:
  path: state/history.sqlite3
  keep_days: 90

clips:
  folder: state/clips
  labels: [alarm, glass_break] # what people say is not kept
  max_megabytes: 2000
