# A config for each plugin that has settings. The portal's catalogue and forms show them.
AddAutoscalerAnnotation: {ignoredNamespaces: [databases]}
BuildByStrategy:
  resources: [{group: example.com, resource: runs, field: spec.mode, subresources: {root: privileged}}]
ClusterResourceOverride:
  {memoryRequestToLimitPercent: 50, limitCPUToMemoryPercent: 200, cpuRequestToLimitPercent: 25}
DefaultTolerationSeconds: {defaultNotReadyTolerationSeconds: 60, defaultUnreachableTolerationSeconds: 60}
DenyIngresses: {ignoredNamespaces: [gateway]}
DenyPublicLoadBalancers: {provider: gcp, ignoredNamespaces: [gateway]}
EnforcePodAnnotations:
  annotations: {tier: {oneOf: [web, batch]}, ticket: {regex: ^OPS-}}
  ignoredNamespaces: [sandbox]
EventRateLimit:
  limits: [{type: Namespace, qps: 50, burst: 100}]
ExternalIPRanger: {externalIPNetworkCIDRs: [192.0.2.0/24, "!192.0.2.1/32"]}
GenericAdmissionWebhook: &webhooks
  webhooks:
    - name: pods.example.com
      clientConfig: {url: "https://hooks.example.com/pods"}
      rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
      sideEffects: None
      admissionReviewVersions: [v1]
ImagePolicyWebhook:
  imagePolicy: {url: "https://scanner.example.com/images"}
InitialResources:
  estimates: [{image: docker.io/library/nginx, cpu: 100m, memory: 128Mi}]
Initializers:
  initializers: [{name: sidecar.example.com, rules: [{apiGroups: [""], apiVersions: ["*"], resources: [pods]}]}]
  groups: [platform-team]
MutatingAdmissionWebhook: *webhooks
NamespaceLifecycle: {protectedNamespaces: [monitoring]}
OriginPodNodeEnvironment: {defaultNodeSelector: pool=apps, ignoredNamespaces: [monitoring]}
PersistentVolumeLabel:
  rules: [{storageClass: fast, zone: eu-west-1a, region: eu-west-1}]
PodNodeConstraints: {nodeSelectorLabelBlacklist: [kubernetes.io/hostname]}
PodNodeSelector:
  podNodeSelectorPluginConfig: {clusterDefaultNodeSelector: pool=apps}
PodPreset:
  presets:
    - metadata: {name: time-zone, namespace: shop}
      spec: {env: [{name: TZ, value: UTC}]}
PodSecurity:
  defaults: {enforce: baseline, warn: restricted}
  exemptions: {namespaces: [monitoring]}
PodSecurityPolicy:
  policies: [{metadata: {name: non-root}, spec: {runAsUser: {rule: MustRunAsNonRoot}}}]
  grants: [{policy: non-root, groups: [developers]}]
PodTolerationRestriction:
  default: [{key: spot, operator: Exists, effect: NoSchedule}]
ProjectRequestLimit:
  limits: [{maxProjects: 3}]
  userPrefixes: ["oidc:"]
ResourceQuota:
  limitedResources: [{resource: pods, matchContains: [limits.cpu]}]
RunOnceDuration: {activeDeadlineSecondsOverride: 3600}
SCCExecRestrictions: &constraints
  constraints: [{metadata: {name: non-root}, runAsUser: {type: MustRunAsNonRoot}, groups: [developers]}]
SecurityContextConstraint: *constraints
ServiceAccount: {limitSecretReferences: true}
ValidatingAdmissionWebhook: *webhooks
openshift.io/BuildConfigSecretInjector:
  resources: [{group: example.com, resource: repos, urlField: spec.url, secretField: spec.secretRef.name}]
openshift.io/ClusterResourceQuota:
  quotas:
    - apiVersion: quota.openshift.io/v1
      kind: ClusterResourceQuota
      metadata: {name: team-blue}
      spec: {selector: {labels: {matchLabels: {team: blue}}}, quota: {hard: {pods: 50}}}
openshift.io/ImageLimitRange: {checkPods: true}
openshift.io/ImagePolicy:
  resolveImages: DoNotAttempt
  executionRules: [{name: own-registry, matchRegistries: [registry.example.com]}]
openshift.io/IngressAdmission: {restrictNewHosts: true}
openshift.io/JenkinsBootstrapper: {templateNamespace: openshift, templateName: jenkins-persistent}
openshift.io/RestrictSubjectBindings:
  restrictions:
    - apiVersion: authorization.openshift.io/v1
      kind: RoleBindingRestriction
      metadata: {name: staff, namespace: shop}
      spec: {userrestriction: {groups: [staff]}}
openshift.io/RestrictedEndpointsAdmission: {restrictedCIDRs: [10.128.0.0/14]}
