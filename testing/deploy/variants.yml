# Values for the chart, beside its defaults and the example in docs/deployment.md.
cpu:
  engineDefaults: {image: "flinch-engine:0.2.0-cpu", backend: embedded}
  engines: [{name: small, model: HuggingFaceTB/SmolLM2-135M-Instruct, gpus: 0}]
  store: {storageClass: fast, size: 1Gi}

existing-engines:
  engines: []
  engineUrls: ["http://one.models:8001", "https://two.example.com/v1"]
  embeddingUrls: ["http://embed.models:8000"]
  gateway: {noAuth: true, otlpEndpoint: "http://collector:4318"}
  store: {claim: my-store}

training:
  engines:
    - name: online
      model: example/first
      bundle: {claim: bundles, path: first/v1}
      train: {enabled: true, recipe: full}
    - name: offline
      model: /models/second
      args: [--max-model-len, "4096"]
      cacheClaim: cache
      bundle: {claim: bundles, path: second/v1}
      train: {enabled: true, dataClaim: datasets, args: [--everyday, "500"]}
      volumes: [{name: models, persistentVolumeClaim: {claimName: models}}]
      volumeMounts: [{name: models, mountPath: /models, readOnly: true}]

production:
  imagePullSecrets: [{name: registry}]
  config:
    domains: {general: {max_confident_wrong: 0.05}}
    keys:
      clinic: {domains: [medical]}
      batch: {sha256: "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"}
    limits: {drain_seconds: 120, body_bytes: 33554432}
  store: {type: postgresql}
  gateway:
    workers: 2
    autoscaling: {enabled: true}
    maxUnavailable: 25%
    allowFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
    env: [{name: TZ, value: UTC}]
    podAnnotations: {team: safety}
  engines:
    - name: large
      model: example/large
      gpus: 4
      args: [--tensor-parallel-size=4]
      replicas: 2
      surge: true
      bundle: {repository: example/large-probe, revision: 0123456789abcdef0123456789abcdef01234567}
      resources: {limits: {memory: 256Gi}}
      env: [{name: NCCL_DEBUG, value: WARN}]
      nodeSelector: {gpu: h100}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
    - name: "7"
      model: HuggingFaceTB/SmolLM2-1.7B-Instruct
      runtimeClassName: nvidia
      autoscaling:
        enabled: true
        metrics:
          - type: External
            external: {metric: {name: replies_per_second}, target: {type: AverageValue, averageValue: "20"}}
  ingress: {enabled: true, className: nginx, host: llm.example.com, tlsSecret: tls, annotations: {a: "true"}}
  monitoring: {serviceMonitor: true, rules: true, dashboard: true, labels: {release: prometheus}}
