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
# GeneratingPolicy: make an object beside another
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata:
  name: settings-map
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [deployments]
  generate:
    - expression: >-
        generator.Apply(object.metadata.namespace, [{
          "apiVersion": dyn("v1"),
          "kind": dyn("ConfigMap"),
          "metadata": dyn({"name": object.metadata.name + "-settings"}),
          "data": dyn({"logLevel": "info"})
        }])
---
# NamespacedGeneratingPolicy: make an object beside another
apiVersion: policies.kyverno.io/v1
kind: NamespacedGeneratingPolicy
metadata:
  name: settings-map
  namespace: $namespace
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [deployments]
  generate:
    - expression: >-
        generator.Apply(object.metadata.namespace, [{
          "apiVersion": dyn("v1"),
          "kind": dyn("ConfigMap"),
          "metadata": dyn({"name": object.metadata.name + "-settings"}),
          "data": dyn({"logLevel": "info"})
        }])
---
# ImageValidatingPolicy: check signatures
apiVersion: policies.kyverno.io/v1
kind: ImageValidatingPolicy
metadata:
  name: signed-images
spec:
  validationActions: [Audit]
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  matchImageReferences:
    - glob: registry.example.com/*
  attestors:
    - name: build
      cosign:
        keyless:
          identities:
            - issuer: https://issuer.example.com
              subject: build@example.com
  validations:
    - expression: images.containers.all(image, verifyImageSignatures(image, [attestors.build]) > 0)
      message: use an image that the build has signed
---
# NamespacedImageValidatingPolicy: check signatures
apiVersion: policies.kyverno.io/v1
kind: NamespacedImageValidatingPolicy
metadata:
  name: signed-images
  namespace: $namespace
spec:
  validationActions: [Audit]
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  matchImageReferences:
    - glob: registry.example.com/*
  attestors:
    - name: build
      cosign:
        keyless:
          identities:
            - issuer: https://issuer.example.com
              subject: build@example.com
  validations:
    - expression: images.containers.all(image, verifyImageSignatures(image, [attestors.build]) > 0)
      message: use an image that the build has signed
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
