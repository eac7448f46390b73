{{/* What an engine and its training Job share. Each takes a part. */}}

{{- define "flinch.engineEnv" -}}
{{ include "flinch.fromSecret" (list .root "HF_TOKEN" "hub-token") }}
{{- with .engine.env }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "flinch.engineResources" -}}
{{- $resources := deepCopy .engine.resources }}
{{- if .engine.gpus }}
{{- $resources = merge (dict "limits" (dict .engine.gpuResource .engine.gpus)) $resources }}
{{- end }}
{{- toJson $resources }}
{{- end }}

{{- define "flinch.engineMounts" -}}
- {name: cache, mountPath: /data}
- {name: shared-memory, mountPath: /dev/shm}
{{- with .engine.volumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "flinch.engineVolumes" -}}
- name: cache
  {{- with .engine.cacheClaim }}
  persistentVolumeClaim: {claimName: {{ quote . }}}
  {{- else }}
  emptyDir: {}
  {{- end }}
- name: shared-memory
  emptyDir: {medium: Memory, sizeLimit: {{ quote .engine.sharedMemory }}}
- name: bundles
  {{- with .engine.bundle.claim }}
  persistentVolumeClaim: {claimName: {{ quote . }}}
  {{- else }}
  emptyDir: {}
  {{- end }}
{{- with .engine.volumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "flinch.bundleFolder" }}/bundles/{{ .engine.bundle.path | default "hub" }}{{ end }}
{{- define "flinch.bundleOrigin" }}{{ .engine.bundle.claim }}/{{ .engine.bundle.path }}{{ end }}
