{{/* The engines over their defaults, as JSON. */}}
{{- define "flinch.engines" -}}
{{- $engines := list }}
{{- range .Values.engines }}
{{- $engines = append $engines (mergeOverwrite (deepCopy $.Values.engineDefaults) (deepCopy .)) }}
{{- end }}
{{- toJson $engines }}
{{- end }}

{{/* The gateway's config, as JSON. A key with no source of its own is read from the Secret. */}}
{{- define "flinch.config" -}}
{{- $config := deepCopy .Values.config }}
{{- if not (or $config.keys .Values.gateway.noAuth) }}
{{- $_ := set $config "keys" (dict "default" dict) }}
{{- end }}
{{- range $name, $key := $config.keys }}
{{- if not (or $key.sha256 $key.env $key.file) }}
{{- $_ := set $key "file" (printf "/etc/flinch-secret/key-%s" $name) }}
{{- end }}
{{- end }}
{{- /* The gateway takes a config with no settings for a file that was emptied by mistake. */}}
{{- if not $config }}{{ $_ := set $config "domains" dict }}{{ end }}
{{- toJson $config }}
{{- end }}

{{/* The chart needs these three itself, so it repeats the gateway's defaults. A test compares them. */}}
{{- define "flinch.drainSeconds" }}{{ dig "limits" "drain_seconds" 30 .Values.config | int }}{{ end }}
{{- define "flinch.requestSeconds" }}{{ dig "limits" "request_seconds" 1800 .Values.config | ceil | int }}{{ end }}
{{- define "flinch.bodyBytes" }}{{ dig "limits" "body_bytes" 8388608 .Values.config | int }}{{ end }}

{{/* The URLs of the chart's own engines, as JSON. */}}
{{- define "flinch.engineUrls" -}}
{{- $urls := list }}
{{- range include "flinch.engines" . | fromJsonArray }}
{{- $name := include "flinch.partName" (dict "root" $ "component" "engine" "engine" .) }}
{{- $urls = append $urls (printf "http://%s:%d" $name (int .port)) }}
{{- end }}
{{- toJson $urls }}
{{- end }}
