{{/* What steps may do. The portal holds it too, since publishing checks a step against its own account. */}}
{{- define "gatehouse.rules.policies" -}}
- apiGroups: [""]
  resources: [configmaps, endpoints, limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes,
    pods, podtemplates, replicationcontrollers, resourcequotas, serviceaccounts, services]
  verbs: [get, list, watch]
- apiGroups: [admissionregistration.k8s.io, apiextensions.k8s.io, apps, autoscaling, batch, discovery.k8s.io,
    networking.k8s.io, node.k8s.io, policy, rbac.authorization.k8s.io, scheduling.k8s.io, storage.k8s.io]
  resources: ["*"]
  verbs: [get, list, watch]
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- with .Values.rbac.extraRules }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end -}}

{{- define "gatehouse.rules.worker" -}}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create]}
{{- if .Values.worker.policyReports }}
- {apiGroups: [wgpolicyk8s.io], resources: [policyreports, clusterpolicyreports], verbs: [list, create, patch, delete]}
{{- end }}
{{- if or .Values.clusterPolicies.enabled .Values.clusterPolicies.shadow }}
- {apiGroups: [gatehouse.dev, kyverno.io, policies.kyverno.io], resources: ["*"], verbs: [list]}
{{- end }}
{{- if .Values.clusterPolicies.shadow }}
- {apiGroups: [wgpolicyk8s.io, openreports.io], resources: ["*"], verbs: [list]}
{{- else if .Values.clusterPolicies.enabled }}
- {apiGroups: [gatehouse.dev, kyverno.io, policies.kyverno.io], resources: ["*/status"], verbs: [patch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create]}
{{- end }}
{{- with .Values.rbac.extraWorkerRules }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end -}}

{{/* The names hold an id that is made with the database, so RBAC cannot list them. */}}
{{- define "gatehouse.rules.registration" -}}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [create, update, delete]
{{- end -}}

{{- define "gatehouse.rules.uninstall" -}}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterrolebindings]
  resourceNames: ["{{ include "gatehouse.clusterName" . }}:registration"]
  verbs: [delete]
{{- end -}}

{{/* The workers, in our own namespace: the Secrets that they fill, and the restart for a new certificate. */}}
{{- define "gatehouse.rules.upkeep" -}}
{{- $name := include "gatehouse.name" . -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ printf "%s%s-tls" (include "gatehouse.standbySecrets" .) $name | splitList " " | toJson }}
  verbs: [get, update]
{{- with include "gatehouse.tlsSource" . }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ quote . }}], verbs: [get]}
{{- end }}
- apiGroups: [apps]
  resources: [{{ include "gatehouse.webhookKind" . | lower }}s]
  resourceNames: [{{ $name }}-webhook]
  verbs: [patch]
{{- end -}}
