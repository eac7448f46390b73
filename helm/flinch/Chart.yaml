apiVersion: v2
name: flinch
description: An OpenAI-compatible safety gateway for vLLM that reads the model's residual stream
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
