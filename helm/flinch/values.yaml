# A Secret that you make. Its entries:
#   admin-token   the token for the console and /admin
#   engine-key    the key between the gateway and vLLM
#   key-NAME      each API key in config.keys that has no sha256, env or file of its own
#   store-url     with store.type postgresql: postgresql://USER:PASSWORD@HOST/DATABASE
#   metrics-token what Prometheus sends to read /metrics. monitoring.serviceMonitor needs it
#   hub-token     optional: a Hugging Face token
secret: flinch

# The gateway's config file (docs/policy.md). With no `keys`, there is one named `default`.
config: {}

imagePullSecrets: []
imagePullPolicy: IfNotPresent
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 2000
  runAsGroup: 0
  fsGroup: 2000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

gateway:
  image: flinch-gateway:0.2.0
  replicas: 1 # more need store.type postgresql
  workers: 1
  noAuth: false # true serves with no keys, for a proxy that controls access
  otlpEndpoint: ""
  # NetworkPolicy peers that may reach it, such as the ingress controller and Prometheus. Empty: the whole cluster.
  allowFrom: []
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 8
    metrics:
      - type: Resource
        resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
  maxUnavailable: 1 # the disruption budget, where there can be several replicas
  resources:
    requests: {cpu: 500m, memory: 256Mi}
  env: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

store:
  type: sqlite # or postgresql
  # SQLite's volume. It outlives the release, and must not be a network file system.
  size: 10Gi
  storageClass: ""
  claim: "" # one of your own, instead

# A Deployment for each. An entry takes any setting of engineDefaults.
engines:
  - name: smollm2
    model: HuggingFaceTB/SmolLM2-1.7B-Instruct

# Tapped engines and embedding servers that already run. Keeping them private is up to you.
engineUrls: []
embeddingUrls: []

engineDefaults:
  image: flinch-engine:0.2.0
  backend: vllm # or embedded
  args: [] # the engine's own flags, such as ["--max-model-len", "8192"]
  port: 8001
  gpus: 1
  gpuResource: nvidia.com/gpu
  sharedMemory: 8Gi
  cacheClaim: "" # keeps models, compiled graphs and training's replies. Empty: each pod starts afresh
  # With neither a claim nor a repository, the bundle that ships for the model.
  bundle:
    claim: ""
    path: "" # the bundle's folder in that claim
    repository: "" # on the Hugging Face hub
    revision: "" # a commit, so that every pod gets the same bundle
  # A Job that writes bundle.path before anything else is installed or upgraded, unless it is there.
  train:
    enabled: false
    recipe: quick # or full
    dataClaim: "" # the recipe's sets, each under OWNER/NAME, mounted at /datasets. Empty: from the hub
    args: [] # further flags of `flinch probe train`
  startupSeconds: 1800 # to download, load and compile
  replicas: 1
  surge: false # true starts a new pod before an old one stops, which takes spare GPUs
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 4
    metrics: [] # needed: CPU says nothing of a GPU's load
  maxUnavailable: 1
  resources:
    requests: {cpu: "2", memory: 8Gi}
  env: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  runtimeClassName: ""
  volumes: [] # such as a folder of models
  volumeMounts: []

# Routes /v1 alone. The console, /admin and /metrics stay inside the cluster.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

monitoring:
  serviceMonitor: false # this and the rules need the Prometheus Operator
  rules: false # in one release for each Prometheus: they cover all
  dashboard: false # a ConfigMap for Grafana's sidecar
  labels: {} # those that your Prometheus selects by
