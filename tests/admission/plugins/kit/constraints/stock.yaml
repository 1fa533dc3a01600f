# In the shape that `oc get scc -o yaml` and `kubectl get psp -o yaml` print.
apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
- allowHostDirVolumePlugin: false
  allowHostIPC: false
  allowHostNetwork: false
  allowHostPID: false
  allowHostPorts: false
  allowPrivilegeEscalation: false
  allowPrivilegedContainer: false
  allowedCapabilities: [NET_BIND_SERVICE]
  apiVersion: security.openshift.io/v1
  defaultAddCapabilities: null
  fsGroup: {type: MustRunAs}
  groups: ["system:authenticated"]
  kind: SecurityContextConstraints
  metadata:
    annotations: {kubernetes.io/description: No access to the host.}
    creationTimestamp: "2024-03-01T09:00:00Z"
    generation: 1
    name: restricted-v2
    resourceVersion: "412"
    uid: 0b6f1c1e-52a7-4d0c-9a55-3f1f6f0f7a11
  priority: null
  readOnlyRootFilesystem: false
  requiredDropCapabilities: [ALL]
  runAsUser: {type: MustRunAsRange}
  seLinuxContext: {type: MustRunAs}
  seccompProfiles: [runtime/default]
  supplementalGroups: {type: RunAsAny}
  users: []
  volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, persistentVolumeClaim, projected, secret]
- allowHostDirVolumePlugin: true
  allowHostIPC: true
  allowHostNetwork: true
  allowHostPID: true
  allowHostPorts: true
  allowPrivilegeEscalation: true
  allowPrivilegedContainer: true
  allowedCapabilities: ["*"]
  allowedUnsafeSysctls: ["*"]
  apiVersion: security.openshift.io/v1
  defaultAddCapabilities: null
  fsGroup: {type: RunAsAny}
  groups: null
  kind: SecurityContextConstraints
  metadata: {creationTimestamp: null, name: privileged}
  priority: null
  readOnlyRootFilesystem: false
  requiredDropCapabilities: null
  runAsUser: {type: RunAsAny}
  seLinuxContext: {type: RunAsAny}
  seccompProfiles: ["*"]
  supplementalGroups: {type: RunAsAny}
  users: null
  volumes: ["*"]
- apiVersion: policy/v1beta1
  kind: PodSecurityPolicy
  metadata:
    annotations:
      apparmor.security.beta.kubernetes.io/allowedProfileNames: runtime/default
      apparmor.security.beta.kubernetes.io/defaultProfileName: runtime/default
      seccomp.security.alpha.kubernetes.io/allowedProfileNames: docker/default,runtime/default
      seccomp.security.alpha.kubernetes.io/defaultProfileName: runtime/default
    creationTimestamp: "2020-03-01T09:00:00Z"
    name: confined
    selfLink: /apis/policy/v1beta1/podsecuritypolicies/confined
  spec:
    allowPrivilegeEscalation: false
    fsGroup: {ranges: [{max: 65535, min: 1}], rule: MustRunAs}
    requiredDropCapabilities: [ALL]
    runAsUser: {rule: MustRunAsNonRoot}
    seLinux: {rule: RunAsAny}
    supplementalGroups: {ranges: [{max: 65535, min: 1}], rule: MustRunAs}
    volumes: [configMap, emptyDir, secret, cephFS]
