{{- $gateway := dict "root" . "component" "gateway" }}
{{- /* No setting turns these off: the embedded engine has no key, and vLLM's does not cover /invocations. */}}
{{- range include "flinch.engines" . | fromJsonArray }}
{{- $part := dict "root" $ "component" "engine" "engine" . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "flinch.metadata" $part | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "flinch.selector" $part | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ int .port }}}]
      from:
        - podSelector:
            matchLabels:
              {{- include "flinch.selector" $gateway | nindent 14 }}
{{- end }}
{{- with .Values.gateway.allowFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "flinch.metadata" $gateway | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "flinch.selector" $gateway | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}]
      from:
        {{- toYaml . | nindent 8 }}
        - podSelector:
            matchLabels:
              {{- include "flinch.selector" (dict "root" $ "component" "test") | nindent 14 }}
{{- end }}
