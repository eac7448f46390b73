{{- range $engine := include "flinch.engines" . | fromJsonArray }}
{{- $part := dict "root" $ "component" "engine" "engine" . "settings" . "port" .port "writable" true }}
{{- $folder := include "flinch.bundleFolder" $part }}
{{- $vllm := eq .backend "vllm" }}
{{- $health := ternary "/health" "/v1/flinch/handshake" $vllm }}
{{- $args := list "engine" .model (print "--backend=" .backend) "--host=0.0.0.0" (printf "--port=%d" (int .port)) }}
{{- if or .bundle.claim .bundle.repository }}{{ $args = append $args (print "--probe=" $folder) }}{{ end }}
{{- $args = append $args "--" }}
{{- if $vllm }}{{ $args = append $args (print "--shutdown-timeout=" (include "flinch.drainSeconds" $)) }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "flinch.metadata" $part | nindent 2 }}
  {{- if .bundle.claim }}
  annotations: {flinch/bundle: {{ include "flinch.bundleOrigin" $part | quote }}}
  {{- end }}
spec:
  {{- include "flinch.replicas" $part | nindent 2 }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: {{ ternary 1 0 .surge }}, maxUnavailable: {{ ternary 0 1 .surge }}}
  progressDeadlineSeconds: {{ add .startupSeconds 600 }}
  template:
    metadata:
      {{- include "flinch.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "flinch.pod" $part | nindent 6 }}
      {{- include "flinch.spread" $part | nindent 6 }}
      terminationGracePeriodSeconds: {{ include "flinch.graceSeconds" $ }}
      {{- with .bundle.repository }}
      initContainers:
        - name: bundle
          {{- include "flinch.container" $part | nindent 10 }}
          command: [hf, download]
          args:
            {{- $where := list (print "--revision=" $engine.bundle.revision) (print "--local-dir=" $folder) }}
            {{- include "flinch.args" (concat (list . "bundle.json" "probe.safetensors") $where) | trim | nindent 12 }}
          env:
            {{- include "flinch.engineEnv" $part | nindent 12 }}
          resources: {{ toJson $engine.resources }}
          volumeMounts:
            - {name: bundles, mountPath: /bundles}
      {{- end }}
      containers:
        - name: engine
          {{- include "flinch.container" $part | nindent 10 }}
          {{- include "flinch.preStop" $ | nindent 10 }}
          args:
            {{- include "flinch.args" (concat $args .args) | trim | nindent 12 }}
          env:
            {{- include "flinch.fromSecret" (list $ "VLLM_API_KEY" "engine-key") | nindent 12 }}
            {{- include "flinch.engineEnv" $part | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ int .port }}}
          startupProbe:
            httpGet: {path: {{ $health }}, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: {{ div (add .startupSeconds 9) 10 }}
          readinessProbe:
            httpGet: {path: {{ $health }}, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # A restart costs a whole load, so a busy engine gets two minutes.
          livenessProbe:
            httpGet: {path: {{ $health }}, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ include "flinch.engineResources" $part }}
          volumeMounts:
            - {name: bundles, mountPath: /bundles, readOnly: true}
            {{- include "flinch.engineMounts" $part | nindent 12 }}
      volumes:
        {{- include "flinch.engineVolumes" $part | nindent 8 }}
{{ include "flinch.service" $part }}
{{- end }}
