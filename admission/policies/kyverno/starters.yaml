# ClusterPolicy: require a label
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: require-owner
spec:
  rules:
    - name: owner
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Audit
        message: add an `owner` label, so that we know whom to call
        pattern:
          metadata:
            labels:
              owner: "?*"
---
# ClusterPolicy: add a default
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: default-tier
spec:
  rules:
    - name: tier
      match:
        any:
          - resources:
              kinds: [Pod]
      mutate:
        patchStrategicMerge:
          metadata:
            labels:
              +(tier): standard
---
# Policy: require a label in one namespace
apiVersion: kyverno.io/v1
kind: Policy
metadata:
  name: require-owner
  namespace: $namespace
spec:
  rules:
    - name: owner
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Audit
        message: add an `owner` label, so that we know whom to call
        pattern:
          metadata:
            labels:
              owner: "?*"
---
# GlobalContextEntry: cache a list for policies to read
apiVersion: kyverno.io/v2
kind: GlobalContextEntry
metadata:
  name: storage-classes
spec:
  kubernetesResource:
    group: storage.k8s.io
    version: v1
    resource: storageclasses
---
# PolicyException: Kyverno's form
apiVersion: kyverno.io/v2
kind: PolicyException
metadata:
  name: legacy-pods
  namespace: $namespace
  annotations:
    gatehouse.dev/reason: the labels come with the next chart version
    gatehouse.dev/owner: platform team
    gatehouse.dev/ends: "$ends"
spec:
  exceptions:
    - policyName: require-owner
      ruleNames: [owner]
  match:
    any:
      - resources:
          kinds: [Pod]
          namespaces: [$namespace]
          names: [legacy-*]
