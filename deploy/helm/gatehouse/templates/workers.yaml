{{- if not (include "gatehouse.server" .) }}
{{- range $component := list "worker" "scheduler" }}
{{- $values := get $.Values $component }}
{{- $own := list $ $component }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gatehouse.metadata" $own | nindent 2 }}
spec:
  {{- if eq $component "worker" }}
  replicas: {{ $values.replicas }}
  {{- else }}
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "gatehouse.selector" $own | nindent 6 }}
  template:
    metadata: {{- include "gatehouse.podMetadata" $own | nindent 6 }}
    spec:
      {{- include "gatehouse.podSettings" $ | nindent 6 }}
      serviceAccountName: {{ include "gatehouse.name" $ }}-{{ $component }}
      containers:
        - name: {{ $component }}
          {{- include "gatehouse.container" $ | nindent 10 }}
          args:
            - worker
            - {{ ternary "--no-scheduler" "--scheduler" (eq $component "worker") }}
            - --job-workers={{ $values.jobWorkers | default 0 }}
            - --slow-job-workers={{ $values.slowJobWorkers | default 0 }}
            - "--status-address={{ $.Values.listenAddress }}"
            - --status-port=8081
          env:
            {{- include "gatehouse.secretEnv" (list $ "env" "DATABASE_URL" "REDIS_URL") | nindent 12 }}
            {{- include "gatehouse.env" $ | nindent 12 }}
            {{- if include "gatehouse.kubeconfigSecret" $ }}
            - {name: GATEHOUSE_KUBECONFIG_DIR, value: /kubeconfigs}
            {{- end }}
          ports:
            - {name: probes, containerPort: 8081}
          {{- include "gatehouse.liveness" "probes" | nindent 10 }}
          readinessProbe: {httpGet: {path: /readyz, port: probes}, periodSeconds: 10, timeoutSeconds: 6}
          resources: {{- toYaml $values.resources | nindent 12 }}
          volumeMounts: {{- include "gatehouse.mounts" $ | nindent 12 }}
            {{- if include "gatehouse.kubeconfigSecret" $ }}
            - {name: kubeconfigs, mountPath: /kubeconfigs, readOnly: true}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {}}
        {{- include "gatehouse.volumes" $ | nindent 8 }}
        {{- with include "gatehouse.kubeconfigSecret" $ }}
        - {name: kubeconfigs, secret: {secretName: {{ quote . }}, optional: true}}
        {{- end }}
{{- end }}
{{- end }}
