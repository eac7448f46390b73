{{- $gateway := .Values.gateway }}
{{- $part := dict "root" . "component" "gateway" "settings" $gateway "port" 8000 }}
{{- $name := include "flinch.partName" $part }}
{{- $sqlite := eq .Values.store.type "sqlite" }}
{{- $args := list "serve" "--config=/etc/flinch/flinch.yaml" "--host=0.0.0.0" "--port=8000" }}
{{- $args = append $args (printf "--workers=%d" (int $gateway.workers)) }}
{{- range concat (include "flinch.engineUrls" . | fromJsonArray) .Values.engineUrls }}
{{- $args = append $args (print "--engine-url=" .) }}
{{- end }}
{{- range .Values.embeddingUrls }}{{ $args = append $args (print "--embedding-url=" .) }}{{ end }}
{{- with $gateway.otlpEndpoint }}{{ $args = append $args (print "--otlp-endpoint=" .) }}{{ end }}
{{- if $gateway.noAuth }}{{ $args = append $args "--no-auth" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "flinch.metadata" $part | nindent 2 }}
data:
  # The gateway reloads it, so a change restarts no pod. As YAML, 0.00001 would be 1e-05, which it reads as text.
  flinch.yaml: {{ include "flinch.config" . | fromJson | toPrettyJson | toJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "flinch.metadata" $part | nindent 2 }}
spec:
  {{- include "flinch.replicas" $part | nindent 2 }}
  strategy:
    type: RollingUpdate
    # SQLite's volume can be on one node only, so the old pod goes first.
    rollingUpdate: {maxSurge: {{ ternary 0 1 $sqlite }}, maxUnavailable: {{ ternary 1 0 $sqlite }}}
  # It is not ready until an engine is.
  {{- $seconds := 0 }}
  {{- range include "flinch.engines" . | fromJsonArray }}{{ $seconds = max $seconds .startupSeconds }}{{ end }}
  progressDeadlineSeconds: {{ add $seconds 600 }}
  template:
    metadata:
      {{- include "flinch.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "flinch.pod" $part | nindent 6 }}
      {{- include "flinch.spread" $part | nindent 6 }}
      terminationGracePeriodSeconds: {{ include "flinch.graceSeconds" . }}
      containers:
        - name: gateway
          {{- include "flinch.container" $part | nindent 10 }}
          {{- include "flinch.preStop" . | nindent 10 }}
          args:
            {{- include "flinch.args" $args | trim | nindent 12 }}
          env:
            {{- include "flinch.fromSecret" (list . "FLINCH_ADMIN_TOKEN" "admin-token") | nindent 12 }}
            {{- include "flinch.fromSecret" (list . "FLINCH_METRICS_TOKEN" "metrics-token") | nindent 12 }}
            {{- include "flinch.fromSecret" (list . "FLINCH_ENGINE_KEY" "engine-key") | nindent 12 }}
            {{- if $sqlite }}
            - {name: FLINCH_STORE_URL, value: "sqlite:////data/flinch.db"}
            {{- else }}
            {{- include "flinch.fromSecret" (list . "FLINCH_STORE_URL" "store-url") | nindent 12 }}
            {{- end }}
            {{- with $gateway.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # Not /readyz: a restart would not bring an engine back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson $gateway.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/flinch, readOnly: true}
            - {name: secret, mountPath: /etc/flinch-secret, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $sqlite }}
            - {name: store, mountPath: /data}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ quote $name }}}
        - name: secret
          secret: {secretName: {{ quote .Values.secret }}}
        - name: tmp
          emptyDir: {}
        {{- if $sqlite }}
        - name: store
          persistentVolumeClaim: {claimName: {{ .Values.store.claim | default $name | quote }}}
        {{- end }}
{{ include "flinch.service" $part }}
{{- if and $sqlite (not .Values.store.claim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "flinch.metadata" $part | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.store.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.store.size }}}
{{- end }}
