{{/* What stands beside a Deployment: its Service, autoscaler and disruption budget. Takes a part, `settings`, `port`. */}}
{{- define "flinch.service" -}}
{{- $scaling := .settings.autoscaling }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "flinch.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "flinch.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .port }}, targetPort: http}
{{- if $scaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "flinch.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "flinch.partName" . | quote }}}
  {{- pick $scaling "minReplicas" "maxReplicas" "metrics" | toYaml | nindent 2 }}
{{- end }}
{{- if gt (include "flinch.mostReplicas" .settings | int) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "flinch.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ toJson .settings.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "flinch.selector" . | nindent 6 }}
{{- end }}
{{- end }}

{{- define "flinch.mostReplicas" }}{{ ternary .autoscaling.maxReplicas .replicas .autoscaling.enabled | int }}{{ end }}

{{/* The start of a Deployment's spec. An upgrade must not undo the autoscaler's work, so with one it has no count. */}}
{{- define "flinch.replicas" -}}
selector:
  matchLabels:
    {{- include "flinch.selector" . | nindent 4 }}
{{- if not .settings.autoscaling.enabled }}
replicas: {{ int .settings.replicas }}
{{- end }}
{{- end }}
