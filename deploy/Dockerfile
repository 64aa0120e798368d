# From the repository's root:
#   docker build -f deploy/Dockerfile -t streamsed .
FROM python:3.14-slim-trixie AS build
COPY pyproject.toml README.md LICENSE /source/
COPY streamsed /source/streamsed
COPY models /source/models
COPY training /source/training
RUN python -m venv /opt/streamsed && /opt/streamsed/bin/pip install --no-cache-dir "/source[cpu,import-tflite]"
# This downloads YAMNet. `--build-arg HOME_PLUS=no` leaves it out.
ARG HOME_PLUS=yes
ENV STREAMSED_MODELS=/opt/streamsed/models
RUN [ "$HOME_PLUS" = no ] || /opt/streamsed/bin/streamsed import yamnet --with home --name home-plus

FROM python:3.14-slim-trixie
RUN apt-get update \
    && apt-get install -y --no-install-recommends libportaudio2 libasound2-plugins \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --groups audio --home-dir /data --create-home streamsed
COPY --from=build /opt/streamsed /opt/streamsed
ENV PATH=/opt/streamsed/bin:$PATH STREAMSED_MODELS=/opt/streamsed/models XDG_STATE_HOME=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8765
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8765/livez', timeout=5)"]
ENTRYPOINT ["streamsed"]
CMD ["listen", "--config", "/etc/streamsed/streamsed.yaml", "--host", "0.0.0.0"]
