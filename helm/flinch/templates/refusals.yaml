{{- /* What the schema cannot say. This file makes no object. */}}
{{- $gateway := .Values.gateway }}
{{- if and (gt (include "flinch.mostReplicas" $gateway | int) 1) (eq .Values.store.type "sqlite") }}
{{- fail "More than one gateway replica needs PostgreSQL, or each would have its own dial and labels. Set store.type=postgresql." }}
{{- end }}
{{- if not (or .Values.engines .Values.engineUrls) }}
{{- fail "There is no engine. Set engines or engineUrls." }}
{{- end }}
{{- if and $gateway.noAuth .Values.config.keys }}
{{- fail "gateway.noAuth and config.keys contradict each other. Set one." }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
{{- fail "ingress.enabled needs ingress.host." }}
{{- end }}
{{- range $gateway.env }}
{{- if has .name (list "FLINCH_STORE_URL" "FLINCH_ADMIN_TOKEN" "FLINCH_METRICS_TOKEN" "FLINCH_ENGINE_KEY") }}
{{- fail (printf "gateway.env: the chart sets %s, from the Secret." .name) }}
{{- end }}
{{- end }}

{{- $names := list }}
{{- range include "flinch.engines" . | fromJsonArray }}
{{- $problem := "" }}
{{- if has .name $names }}
{{- $problem = "another has the same name" }}
{{- else if and .autoscaling.enabled (gt .autoscaling.minReplicas .autoscaling.maxReplicas) }}
{{- $problem = "autoscaling.minReplicas is over maxReplicas" }}
{{- else if and .bundle.claim .bundle.repository }}
{{- $problem = "bundle has both a claim and a repository. Give one" }}
{{- else if ne (empty .bundle.claim) (empty .bundle.path) }}
{{- $problem = "bundle.claim and bundle.path go together" }}
{{- else if ne (empty .bundle.repository) (empty .bundle.revision) }}
{{- $problem = "bundle.repository and bundle.revision go together" }}
{{- else if and .train.enabled (not .bundle.claim) }}
{{- $problem = "train needs bundle.claim and bundle.path, to keep the bundle in" }}
{{- else if and .autoscaling.enabled (not .autoscaling.metrics) }}
{{- $problem = "autoscaling needs metrics" }}
{{- end }}
{{- range .args }}
{{- if regexMatch "^--(allow[-_]residuals|api[-_]key|host|port|uds|probe)(=|$)" (toString .) }}
{{- $problem = printf "%s may not be in args: the chart sets the address, the key and the bundle, and serves no residuals" (splitList "=" . | first) }}
{{- end }}
{{- end }}
{{- range .env }}
{{- if eq .name "VLLM_API_KEY" }}{{ $problem = "the chart sets VLLM_API_KEY, from the Secret" }}{{ end }}
{{- end }}
{{- if $problem }}{{ fail (printf "The engine %s: %s." .name $problem) }}{{ end }}
{{- $names = append $names .name }}
{{- end }}
