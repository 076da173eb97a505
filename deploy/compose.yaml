# A whole cluster on one machine. docs/deploy.md lists the variables.
#
#   docker compose -f deploy/compose.yaml up -d --scale worker=8
#   docker compose -f deploy/compose.yaml run --rm coordinator release /dumps/sample.json

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${WIKIPARQ_S3_KEY:-wikiparq}
  AWS_SECRET_ACCESS_KEY: ${WIKIPARQ_S3_SECRET:-wikiparq-secret}

x-environment: &environment
  <<: *keys
  AWS_ENDPOINT_URL: ${WIKIPARQ_S3_ENDPOINT:-http://storage:8333}
  AWS_REGION: ${WIKIPARQ_S3_REGION:-us-east-1}
  AWS_EC2_METADATA_DISABLED: "true"
  OTEL_EXPORTER_OTLP_ENDPOINT: ${WIKIPARQ_OTLP_ENDPOINT-http://jaeger:4318}
  WIKIPARQ_AMQP: amqp://wikiparq:${WIKIPARQ_BROKER_PASSWORD:-wikiparq}@rabbitmq
  WIKIPARQ_LOG_FORMAT: ${WIKIPARQ_LOG_FORMAT:-text}
  WIKIPARQ_METRICS: 0.0.0.0:9100
  WIKIPARQ_STORE: ${WIKIPARQ_S3_STORE:-s3://wikiparq}

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 24

x-wikiparq: &wikiparq
  image: wikiparq:0.3.0
  # `worker` builds it.
  pull_policy: never
  environment: *environment
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    rabbitmq: {condition: service_healthy}
    storage: {condition: service_healthy}

x-wikiparq-service: &wikiparq-service
  <<: *wikiparq
  restart: unless-stopped
  read_only: true
  healthcheck:
    <<: *health
    test: wget -q -O /dev/null http://127.0.0.1:9100/healthz

services:
  rabbitmq:
    image: rabbitmq:4.2.5-management
    # The queues are stored under the node's name, which is made from this.
    hostname: rabbitmq
    restart: unless-stopped
    environment:
      RABBITMQ_DEFAULT_USER: wikiparq
      RABBITMQ_DEFAULT_PASS: ${WIKIPARQ_BROKER_PASSWORD:-wikiparq}
    volumes:
      - ./servers/rabbitmq.conf:/etc/rabbitmq/conf.d/20-wikiparq.conf:ro
      - rabbitmq:/var/lib/rabbitmq
    ports: ["127.0.0.1:${WIKIPARQ_RABBITMQ_PORT:-15672}:15672"]
    healthcheck:
      <<: *health
      # rabbitmq-diagnostics would start an Erlang machine each time.
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/5672"]

  storage:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [sh, /etc/wikiparq/storage.sh]
    environment: *keys
    volumes:
      - ./servers/storage.sh:/etc/wikiparq/storage.sh:ro
      - storage:/data
    ports: ["127.0.0.1:${WIKIPARQ_S3_PORT:-8333}:8333"]
    stop_grace_period: 1m
    healthcheck:
      <<: *health
      test: sh /etc/wikiparq/storage.sh ready

  worker:
    <<: *wikiparq-service
    build: {context: .., dockerfile: deploy/Dockerfile}
    entrypoint: [wikiparq-worker]
    environment:
      <<: *environment
      # Left alone, every worker would take all of the machine's cores.
      WIKIPARQ_THREADS: ${WIKIPARQ_THREADS:-2}
    # Longer than a job, because a worker finishes those in hand.
    stop_grace_period: 10m

  coordinator:
    <<: *wikiparq
    # `up` leaves it out, and `run` starts it.
    profiles: [commands]
    environment:
      <<: *environment
      # `publish` needs it, and with `run --user` there is no home folder.
      HF_XET_CACHE: /tmp/xet
      # These come from the shell, and are unset if it lacks them.
      HF_TOKEN:
      WIKIPARQ_CONTACT:
      WIKIPARQ_MIRROR:
    volumes: ["${WIKIPARQ_DUMPS:-../examples}:/dumps:ro"]

  # A coordinator comes and goes. This serves the release's state from the store, for the dashboards and alerts.
  monitor:
    <<: *wikiparq-service
    command: [status, --metrics, "0.0.0.0:9100"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:${WIKIPARQ_PROMETHEUS_PORT:-9090}:9090"]
    healthcheck:
      <<: *health
      test: wget -q -O /dev/null http://127.0.0.1:9090/-/ready

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/release.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:${WIKIPARQ_GRAFANA_PORT:-3000}:3000"]
    healthcheck:
      <<: *health
      test: wget -q -O /dev/null http://127.0.0.1:3000/api/health

  jaeger:
    image: jaegertracing/all-in-one:1.76.0
    restart: unless-stopped
    environment:
      # Traces are kept in memory, and a release is one.
      MEMORY_MAX_TRACES: "50"
    ports: ["127.0.0.1:${WIKIPARQ_JAEGER_PORT:-16686}:16686"]
    healthcheck:
      <<: *health
      test: wget -q -O /dev/null http://127.0.0.1:14269/

volumes:
  grafana:
  prometheus:
  rabbitmq:
  storage:
