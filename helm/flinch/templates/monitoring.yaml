{{- /* files/rules.yml and files/dashboard.json are links into deploy/. `helm package` puts their contents in. */}}
{{- $part := dict "root" . "component" "gateway" "labels" .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "flinch.metadata" $part | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "flinch.selector" $part | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: 15s
      authorization:
        credentials: {name: {{ quote .Values.secret }}, key: metrics-token}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "flinch.metadata" $part | nindent 2 }}
spec:
  {{- .Files.Get "files/rules.yml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $labels := merge (dict "grafana_dashboard" "1") .Values.monitoring.labels }}
  {{- include "flinch.metadata" (dict "root" . "component" "dashboard" "labels" $labels) | nindent 2 }}
data:
  flinch.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
