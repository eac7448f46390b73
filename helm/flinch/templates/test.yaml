{{- $part := dict "root" . "component" "test" "settings" .Values.gateway }}
{{- $gateway := include "flinch.partName" (dict "root" . "component" "gateway") }}
{{- $config := include "flinch.config" . | fromJson }}
{{- $key := "" }}
{{- range $config.keys }}
{{- if and (not $key) (hasPrefix "/etc/flinch-secret/" (default "" .file)) }}{{ $key = base .file }}{{ end }}
{{- end }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "flinch.metadata" $part | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "flinch.pod" $part | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      {{- include "flinch.container" $part | nindent 6 }}
      command: [python3, -c, {{ .Files.Get "files/check.py" | toJson }}]
      args:
        {{- $urls := prepend (include "flinch.engineUrls" . | fromJsonArray) (printf "http://%s:8000" $gateway) }}
        {{- include "flinch.args" $urls | trim | nindent 8 }}
      env:
        {{- $models := dict }}
        {{- range .Values.engines }}{{ $_ := set $models .model true }}{{ end }}
        - {name: MODELS, value: {{ len $models | quote }}}
        - {name: KEYS, value: {{ ternary "no" "yes" .Values.gateway.noAuth | quote }}}
        - {name: SCRAPED, value: {{ ternary "yes" "no" .Values.monitoring.serviceMonitor | quote }}}
        {{- include "flinch.fromSecret" (list . "ADMIN_TOKEN" "admin-token") | nindent 8 }}
        {{- include "flinch.fromSecret" (list . "METRICS_TOKEN" "metrics-token") | nindent 8 }}
        {{- with $key }}
        {{- include "flinch.fromSecret" (list $ "KEY" .) | nindent 8 }}
        {{- end }}
      resources:
        requests: {cpu: 50m, memory: 64Mi}
