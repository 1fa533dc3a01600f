# A plugin and one mutator of each language, each working on the output of the one before.
apiVersion: gatehouse.dev/v1
kind: Chain
metadata: {name: defaults}
spec:
  steps:
    - policy: cost-centre
    - plugin: DefaultTolerationSeconds
    - policy: read-only-root
    - policy: no-service-links
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: cost-centre}
spec:
  rules:
    - name: label
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchStrategicMerge:
          metadata:
            labels:
              +(cost-centre): "{{ request.namespace }}"
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: read-only-root}
spec:
  rules:
    - name: containers
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchStrategicMerge:
          spec:
            containers:
              - (name): "*"
                securityContext:
                  +(readOnlyRootFilesystem): true
---
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: no-service-links}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{spec: Object.spec{enableServiceLinks: false}}"
