{{- with .Values.ingress }}
{{- if .enabled }}
{{- $part := dict "root" $ "component" "gateway" }}
{{- $seconds := include "flinch.requestSeconds" $ }}
{{- $nginx := dict "proxy-buffering" "off" "proxy-body-size" (include "flinch.bodyBytes" $) "proxy-read-timeout" $seconds }}
{{- $annotations := dict }}
{{- range $name, $value := $nginx }}{{ $_ := set $annotations (print "nginx.ingress.kubernetes.io/" $name) $value }}{{ end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "flinch.metadata" $part | nindent 2 }}
  annotations:
    {{- mergeOverwrite $annotations .annotations | toYaml | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /v1
            pathType: Prefix
            backend:
              service: {name: {{ include "flinch.partName" $part | quote }}, port: {name: http}}
{{- end }}
{{- end }}
