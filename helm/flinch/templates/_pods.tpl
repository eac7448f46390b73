{{/* Kubernetes expands $(NAME) in arguments, which would put a secret into one. It reads $$ as $. */}}
{{- define "flinch.args" -}}
{{- range . }}
- {{ toString . | replace "$" "$$" | toJson }}
{{- end }}
{{- end }}

{{/* Takes `root`, and the gateway's or an engine's `settings`. */}}
{{- define "flinch.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false # a Service named vllm would set VLLM_PORT, which vLLM reads
securityContext: {{ toJson .root.Values.podSecurityContext }}
imagePullSecrets: {{ toJson .root.Values.imagePullSecrets }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "runtimeClassName" }}
{{- with get $.settings $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The same, and `writable` for vLLM, whose libraries may compile kernels beside their own files. */}}
{{- define "flinch.container" -}}
image: {{ quote .settings.image }}
imagePullPolicy: {{ .root.Values.imagePullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: {{ not .writable }}
{{- end }}

{{/* Takes the root, a variable's name, and an entry of the Secret. */}}
{{- define "flinch.fromSecret" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ quote (first .).Values.secret }}, key: {{ quote (last .) }}, optional: {{ has (last .) (list "hub-token" "metrics-token") }}}
{{- end }}

{{/* A pod gets requests for a moment after it is told to stop, so it waits for that before it drains. */}}
{{- define "flinch.preStop" -}}
lifecycle:
  preStop:
    exec: {command: [sleep, "5"]}
{{- end }}
{{- define "flinch.graceSeconds" }}{{ add (include "flinch.drainSeconds" .) 15 }}{{ end }}

{{/* Takes a part with its `settings`. */}}
{{- define "flinch.podMetadata" -}}
labels:
  {{- include "flinch.selector" . | nindent 2 }}
annotations: {{ toJson .settings.podAnnotations }}
{{- end }}

{{- define "flinch.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "flinch.selector" . | nindent 8 }}
{{- end }}
