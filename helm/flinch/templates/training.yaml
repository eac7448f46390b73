{{- /*
A hook, since an engine that waited for its bundle would hold the GPU that training needs. For the same reason an
upgrade has no Job for a bundle that is already being served: it could not be scheduled, even to find nothing to do.
*/}}
{{- range include "flinch.engines" . | fromJsonArray }}
{{- if .train.enabled }}
{{- $part := dict "root" $ "component" "train" "engine" . "settings" . "writable" true }}
{{- $serving := include "flinch.partName" (dict "root" $ "component" "engine" "engine" .) }}
{{- $deployed := lookup "apps/v1" "Deployment" $.Release.Namespace $serving }}
{{- $served := eq (dig "metadata" "annotations" "flinch/bundle" "" $deployed) (include "flinch.bundleOrigin" $part) }}
{{- if not (and $served (dig "status" "readyReplicas" 0 $deployed)) }}
{{- $folder := include "flinch.bundleFolder" $part }}
{{- $args := list $folder "probe" "train" .model (print "--backend=" .backend) (print "--recipe=" .train.recipe) }}
{{- $args = append $args (print "--out=" $folder) }}
{{- if .train.dataClaim }}{{ $args = append $args "--data-dir=/datasets" }}{{ end }}
---
# Its engine serves residuals, on a socket inside the pod. This also closes the ports that vLLM's workers open.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "flinch.metadata" $part | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  podSelector:
    matchLabels:
      {{- include "flinch.selector" $part | nindent 6 }}
  policyTypes: [Ingress]
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "flinch.metadata" $part | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 1
  template:
    metadata:
      {{- include "flinch.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "flinch.pod" $part | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: train
          {{- include "flinch.container" $part | nindent 10 }}
          command:
            - sh
            - -c
            - 'if [ -e "$0/bundle.json" ]; then echo "$0 is already trained."; else exec flinch "$@"; fi'
          args:
            {{- include "flinch.args" (concat $args .train.args (list "--") .args) | trim | nindent 12 }}
          env:
            {{- include "flinch.engineEnv" $part | nindent 12 }}
          resources: {{ include "flinch.engineResources" $part }}
          volumeMounts:
            - {name: bundles, mountPath: /bundles}
            {{- if .train.dataClaim }}
            - {name: datasets, mountPath: /datasets, readOnly: true}
            {{- end }}
            {{- include "flinch.engineMounts" $part | nindent 12 }}
      volumes:
        {{- with .train.dataClaim }}
        - name: datasets
          persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}
        {{- end }}
        {{- include "flinch.engineVolumes" $part | nindent 8 }}
{{- end }}
{{- end }}
{{- end }}
