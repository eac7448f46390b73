{{/* It always has "flinch" in it, since the alerts find the gateway by that word in Prometheus's job label. */}}
{{- define "flinch.name" -}}
{{ .Release.Name }}{{ if not (contains "flinch" .Release.Name) }}-flinch{{ end }}
{{- end }}

{{/* Each of the rest takes a part: `root`, `component`, and for an engine's objects `engine`. */}}
{{- define "flinch.partName" -}}
{{- $name := printf "%s-%s" (include "flinch.name" .root) .component }}
{{- with .engine }}{{ $name = printf "%s-%s" $name .name }}{{ end }}
{{- if gt (len $name) 63 }}
{{- fail (printf "The name %s is over 63 characters. Shorten the release's name or the engine's." $name) }}
{{- end }}
{{- $name }}
{{- end }}

{{- define "flinch.selector" -}}
app.kubernetes.io/name: flinch
app.kubernetes.io/instance: {{ quote .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- with .engine }}
flinch/engine: {{ quote .name }}
{{- end }}
{{- end }}

{{- define "flinch.metadata" -}}
name: {{ include "flinch.partName" . | quote }}
namespace: {{ quote .root.Release.Namespace }}
labels:
  {{- $own := dict "app.kubernetes.io/version" .root.Chart.AppVersion "app.kubernetes.io/managed-by" "Helm" }}
  {{- merge (include "flinch.selector" . | fromYaml) $own (default dict .labels) | toYaml | nindent 2 }}
{{- end }}
