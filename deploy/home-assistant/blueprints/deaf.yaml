blueprint:
  name: "streamsed: tell me of a deaf stream"
  description: Sends a notification, with the reason, when a stream is lost or muted, or streamsed or the broker is down.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    sensors:
      name: Problem sensors
      description: One for each stream.
      selector:
        entity:
          multiple: true
          filter: {domain: binary_sensor, device_class: problem}
    notify:
      name: Notify action
      description: Such as notify.mobile_app_phone.
      default: notify.persistent_notification
      selector:
        text:
    patience:
      name: Patience
      description: How long a stream may be deaf before you are told.
      default: {minutes: 1}
      selector:
        duration:

mode: parallel
max: 100
variables:
  sensors: !input sensors
triggers:
  # With no `to`, the time runs on while a sensor goes between on and unavailable.
  - trigger: state
    entity_id: !input sensors
    from: "off"
    for: !input patience
    id: one
  # A sensor that is deaf from the start never leaves "off".
  - trigger: homeassistant
    event: start
    id: all
  # Nor is the first trigger kept up for a sensor that is taken away, as when its stream is renamed.
  - trigger: state
    entity_id: !input sensors
    from: ["on", "off", unavailable, unknown]
    not_to: ["on", "off", unavailable, unknown]
    id: gone
actions:
  - if: "{{ trigger.id != 'one' }}"
    then:
      - delay: !input patience
  - repeat:
      for_each: >-
        {{ (([sensors] if sensors is string else sensors) if trigger.id == 'all' else [trigger.entity_id])
           | reject('is_state', 'off') | list }}
      sequence:
        - action: !input notify
          data:
            title: A stream is not being heard
            message: >-
              {{ state_attr(repeat.item, 'friendly_name') or repeat.item }}:
              {{ state_attr(repeat.item, 'detail') or 'streamsed is offline, or no longer has this stream' }}
