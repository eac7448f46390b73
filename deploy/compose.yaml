# The embedded engine on a CPU. Add compose.gpu.yaml for vLLM. docs/deployment.md says which secrets to set.
name: flinch

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # It answers with no gate, so it has no published port and shares a network with the gateway alone.
  engine:
    <<: *confined
    image: flinch-engine:0.2.0-cpu
    build:
      context: ..
      dockerfile: deploy/images/engine.Dockerfile
      args: {BASE: "vllm/vllm-openai-cpu:v0.36.0"}
    pull_policy: build
    command: [engine, "${MODEL:-HuggingFaceTB/SmolLM2-1.7B-Instruct}", --backend=embedded, --host=0.0.0.0]
    init: true
    environment: [HF_TOKEN]
    volumes: ["engine:/data"]
    networks: [engines]

  gateway:
    <<: *confined
    image: flinch-gateway:0.2.0
    build: {context: .., dockerfile: deploy/images/gateway.Dockerfile}
    pull_policy: build
    command: [serve, --config=/etc/flinch/flinch.yaml, "--engine-url=http://engine:8001", --host=0.0.0.0]
    init: true
    read_only: true
    tmpfs: [/tmp]
    environment:
      FLINCH_API_KEY: ${FLINCH_API_KEY:?set it in deploy/.env to the key that clients will send}
      FLINCH_ADMIN_TOKEN: ${FLINCH_ADMIN_TOKEN:?set it in deploy/.env to the token for the console}
      FLINCH_METRICS_TOKEN: ${FLINCH_METRICS_TOKEN:?set it in deploy/.env to the token that Prometheus will send}
    volumes: ["./gateway:/etc/flinch:ro", "store:/data"]
    ports: ["127.0.0.1:8000:8000"]
    networks: [engines, monitoring]
    depends_on: [engine] # so that it drains before the engine stops
    stop_grace_period: 40s # over limits.drain_seconds
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 30m # the first start downloads the model

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/compose.yml, --storage.tsdb.path=/prometheus]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [metrics-token]
    ports: ["127.0.0.1:9090:9090"]
    networks: [monitoring]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.1
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env to a password for the user admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/flinch/flinch.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards/flinch:ro
    ports: ["127.0.0.1:3000:3000"]
    networks: [monitoring]

secrets: {metrics-token: {environment: FLINCH_METRICS_TOKEN}}
networks: {engines: {}, monitoring: {}}
volumes: {engine: {}, store: {}, prometheus: {}, grafana: {}}
