# For a stream named kitchen. Put in your own streams' entities, and your phone's notify action.
- id: streamsed_alarm
  alias: Tell the phone of a smoke alarm
  mode: queued
  triggers:
    - trigger: state
      entity_id: [binary_sensor.kitchen_smoke_alarm]
      to: "on"
  actions:
    - action: notify.mobile_app_phone
      data:
        title: A smoke alarm is sounding
        message: "{{ trigger.to_state.name }}"
        data:
          # Through Do Not Disturb on iOS, and without delay on Android.
          push: {interruption-level: critical}
          priority: high
          ttl: 0

- id: streamsed_deaf
  alias: Tell the phone of a deaf stream
  mode: queued
  triggers:
    # The sensor is on for a lost or muted stream, and unavailable when streamsed itself or the broker is down.
    - trigger: state
      entity_id: [binary_sensor.kitchen_problem]
      to: ["on", "unavailable"]
      for: {minutes: 1}
  actions:
    - action: notify.mobile_app_phone
      data:
        title: A stream is not being heard
        message: "{{ trigger.to_state.name }}: {{ trigger.to_state.attributes.get('detail', 'streamsed is offline') }}"
