# The objects that the fuzzer changes, and the release that judges them.
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  labels: {team: a}
  annotations: {note: b}
  finalizers: [example.com/keep]
spec:
  securityContext: {runAsNonRoot: true, sysctls: [{name: a, value: b}], seccompProfile: {type: RuntimeDefault}}
  tolerations: [{key: a, operator: Exists}]
  volumes: [{name: data, hostPath: {path: /data}}]
  initContainers: [{name: init, image: busybox}]
  containers:
    - name: app
      image: registry.example/app:1
      ports: [{containerPort: 80, hostPort: 80}]
      resources: {limits: {memory: 1Gi}}
      securityContext: {capabilities: {add: [CHOWN], drop: [ALL]}, seLinuxOptions: {type: a}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  template:
    metadata: {labels: {team: a}}
    spec: {containers: [{name: app, image: nginx, securityContext: {privileged: true}}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: shop
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}
data: {password: YQ==}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: classic}
spec:
  validationFailureAction: Enforce
  rules:
    - name: merge
      match: &pods {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchStrategicMerge:
          metadata: {labels: {+(owner): "{{ request.userInfo.username || '' }}"}}
          spec: {containers: [{(name): "*", resources: {limits: {+(cpu): 1}}}]}
    - name: standards
      match: *pods
      validate: {podSecurity: {level: restricted, version: latest}}
    - name: pattern
      match: {any: [{resources: {kinds: [Pod, Secret], selector: {matchLabels: {team: "*"}}}}]}
      validate:
        pattern: {spec: {containers: [{resources: {limits: {memory: <=2Gi}}}]}}
    - name: loop
      match: *pods
      validate:
        message: "{{ element.name }} is from elsewhere"
        foreach:
          - list: images.containers.*
            deny: {conditions: [{key: "{{ element.registry }}", operator: AnyNotIn, value: ["*.example"]}]}
---
apiVersion: policies.kyverno.io/v1beta1
kind: MutatingPolicy
metadata: {name: cel}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >
          Object{spec: Object.spec{containers: object.spec.containers.map(c,
            Object.spec.containers{name: c.name, tty: false})}}
