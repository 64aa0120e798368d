# For streams named kitchen and porch. Copy the two files of blueprints/ to blueprints/automation/streamsed/ in
# Home Assistant's folder, and put in your own sensors, TV and phone.
- id: streamsed_alarm
  alias: Tell the phone of a smoke alarm
  use_blueprint:
    path: streamsed/sound.yaml
    input:
      # Many smoke alarms are heard only as `alarm`.
      sensors: [binary_sensor.kitchen_smoke_alarm, binary_sensor.kitchen_alarm]
      notify: notify.mobile_app_phone
      title: An alarm is sounding
      urgent: true

- id: streamsed_glass
  alias: Tell the phone of breaking glass
  use_blueprint:
    path: streamsed/sound.yaml
    input:
      sensors: [binary_sensor.kitchen_glass_break, binary_sensor.porch_glass_break]
      notify: notify.mobile_app_phone
      title: Glass broke
      urgent: true
      not_while: [media_player.tv]

- id: streamsed_doorbell
  alias: Tell the phone of somebody at the door
  use_blueprint:
    path: streamsed/sound.yaml
    input:
      # If the model has no `doorbell`, add yours with `streamsed teach doorbell`.
      sensors: [binary_sensor.porch_doorbell, binary_sensor.porch_knock]
      notify: notify.mobile_app_phone
      title: Somebody is at the door

- id: streamsed_dog
  alias: Tell the phone of a barking dog
  use_blueprint:
    path: streamsed/sound.yaml
    input:
      sensors: [binary_sensor.kitchen_dog]
      notify: notify.mobile_app_phone
      title: The dog is barking
      not_while: [media_player.tv]

- id: streamsed_deaf
  alias: Tell the phone of a deaf stream
  use_blueprint:
    path: streamsed/deaf.yaml
    input:
      sensors: [binary_sensor.kitchen_problem, binary_sensor.porch_problem]
      notify: notify.mobile_app_phone
