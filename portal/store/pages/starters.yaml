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
# ValidatingPolicy: check with CEL
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: limit-replicas
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
  validationActions: [Audit]
  validations:
    - expression: object.spec.?replicas.orValue(1) <= 20
      message: run at most 20 replicas
---
# NamespacedValidatingPolicy: check with CEL
apiVersion: policies.kyverno.io/v1
kind: NamespacedValidatingPolicy
metadata:
  name: limit-replicas
  namespace: $namespace
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
  validationActions: [Audit]
  validations:
    - expression: object.spec.?replicas.orValue(1) <= 20
      message: run at most 20 replicas
---
# MutatingPolicy: change with CEL
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata:
  name: label-tier
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: 'Object{metadata: Object.metadata{labels: {"tier": "standard"}}}'
---
# NamespacedMutatingPolicy: change with CEL
apiVersion: policies.kyverno.io/v1
kind: NamespacedMutatingPolicy
metadata:
  name: label-tier
  namespace: $namespace
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: 'Object{metadata: Object.metadata{labels: {"tier": "standard"}}}'
---
# ValidatingAdmissionPolicy: needs a binding
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: replica-limit
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
  validations:
    - expression: object.spec.?replicas.orValue(1) <= 20
      message: run at most 20 replicas
---
# ValidatingAdmissionPolicyBinding
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: replica-limit
spec:
  policyName: replica-limit
  validationActions: [Audit]
---
# MutatingAdmissionPolicy: needs a binding
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: tier-label
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
  reinvocationPolicy: Never
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: 'Object{metadata: Object.metadata{labels: {"tier": "standard"}}}'
---
# MutatingAdmissionPolicyBinding
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: tier-label
spec:
  policyName: tier-label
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
# Exception: lift a policy or a plugin
apiVersion: gatehouse.dev/v1
kind: Exception
metadata:
  name: legacy-pods
spec:
  reason: the labels come with the next chart version
  owner: platform team
  ends: "$ends"
  lifts:
    - step: require-owner
  objects:
    kinds: [Pod]
    namespaces: [$namespace]
    names: [legacy-*]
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
