blueprint:
  name: "streamsed: tell me of a sound"
  description: Sends a notification when any of the chosen sensors hears its sound.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    sensors:
      name: Sounds
      description: For a smoke alarm choose both Alarm and Smoke alarm, since many are heard only as the first.
      selector:
        entity:
          multiple: true
          filter: {domain: binary_sensor}
    notify:
      name: Notify action
      description: Such as notify.mobile_app_phone.
      default: notify.persistent_notification
      selector:
        text:
    title:
      name: Title
      default: A sound was heard
      selector:
        text:
    urgent:
      name: Urgent
      description: Goes through Do Not Disturb on iOS, and comes without delay on Android.
      default: false
      selector:
        boolean:
    not_while:
      name: Not while these play
      description: A TV or speaker in earshot. Nothing is sent while one is playing or on, so choose none for an alarm.
      default: []
      selector:
        entity:
          multiple: true

mode: queued
max: 100
variables:
  not_while: !input not_while
  urgent: !input urgent
triggers:
  - trigger: state
    entity_id: !input sensors
    to: "on"
conditions:
  # Many TVs never say more than "on".
  - "{{ not expand(not_while) | selectattr('state', 'in', ['playing', 'buffering', 'on']) | list }}"
actions:
  - action: !input notify
    data:
      title: !input title
      message: "{{ trigger.to_state.name }}"
      # A tap opens the event on streamsed's page: `url` is for iOS, and `clickAction` for Android.
      data: >-
        {% set link = trigger.to_state.attributes.get('url') %}
        {{ dict({'url': link, 'clickAction': link} if link else {},
                **({'push': {'interruption-level': 'critical'}, 'priority': 'high', 'ttl': 0} if urgent else {})) }}
