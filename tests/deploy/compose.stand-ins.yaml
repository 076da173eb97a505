# Laid over deploy/compose.yaml by check_compose.py. It changes the images, and nothing about how they are run.
x-wikiparq: &wikiparq {image: wikiparq-stand-in}
# Neither Debian nor conda-forge has Grafana, or a Jaeger that takes OTLP.
x-absent: &absent {profiles: [absent]}

services:
  rabbitmq: {image: wikiparq-stand-in-servers, entrypoint: [rabbitmq-server]}
  storage: {image: wikiparq-stand-in-servers}
  prometheus: {image: wikiparq-stand-in-servers, entrypoint: [prometheus]}
  worker: *wikiparq
  coordinator: *wikiparq
  monitor: *wikiparq
  grafana: *absent
  jaeger: *absent
