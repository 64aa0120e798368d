# streamsed with Prometheus and Mosquitto. docs/how-to/deploy.md has the three commands that start it.
name: streamsed

services:
  streamsed:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    image: streamsed
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    environment:
      STREAMSED_TOKEN_FILE: /run/secrets/token
      STREAMSED_READ_TOKEN_FILE: /run/secrets/read_token
      CAMERA_PASSWORD: ${CAMERA_PASSWORD:-}
      MQTT_PASSWORD: ${MQTT_PASSWORD:?set MQTT_PASSWORD in .env}
    secrets: [token, read_token]
    ports: ["127.0.0.1:8765:8765"]
    volumes:
      - ./streamsed.yaml:/etc/streamsed/streamsed.yaml:ro
      - streamsed:/data
    # For a microphone:
    # devices: [/dev/snd]

  mosquitto:
    image: eclipse-mosquitto:2
    restart: unless-stopped
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?set MQTT_PASSWORD in .env}
    command:
      - sh
      - -c
      - >-
        rm -f /tmp/passwords && mosquitto_passwd -c -b /tmp/passwords streamsed "$$MQTT_PASSWORD" &&
        chown mosquitto:mosquitto /tmp/passwords && exec mosquitto -c /etc/mosquitto.conf
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./mosquitto.conf:/etc/mosquitto.conf:ro
      - mosquitto:/mosquitto/data

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    secrets: [read_token]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

secrets:
  token:
    file: ./secrets/token
  read_token:
    file: ./secrets/read_token

volumes:
  streamsed:
  mosquitto:
  prometheus:
