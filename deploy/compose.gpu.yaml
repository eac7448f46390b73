# Over compose.yaml: vLLM on an NVIDIA GPU.
x-key: &key ${FLINCH_ENGINE_KEY:?set it in deploy/.env to a key between the gateway and vLLM}

services:
  engine:
    image: flinch-engine:0.2.0
    build:
      args: {BASE: "vllm/vllm-openai:v0.36.0"}
    # vLLM's own flags go after a further item, `--`.
    command: [engine, "${MODEL:-HuggingFaceTB/SmolLM2-1.7B-Instruct}", --backend=vllm, --host=0.0.0.0]
    environment: {VLLM_API_KEY: *key}
    shm_size: 8gb
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  gateway:
    environment: {FLINCH_ENGINE_KEY: *key}
