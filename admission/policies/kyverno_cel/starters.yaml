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
