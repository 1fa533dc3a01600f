# ClusterCleanupPolicy: delete on a schedule
apiVersion: kyverno.io/v2
kind: ClusterCleanupPolicy
metadata:
  name: remove-finished-pods
spec:
  schedule: "0 3 * * *"
  match:
    any:
      - resources:
          kinds: [Pod]
          selector:
            matchLabels: {temporary: "true"}
  conditions:
    all:
      - key: "{{ target.status.phase || '' }}"
        operator: Equals
        value: Succeeded
---
# CleanupPolicy: delete on a schedule
apiVersion: kyverno.io/v2
kind: CleanupPolicy
metadata:
  name: remove-finished-pods-here
  namespace: $namespace
spec:
  schedule: "0 3 * * *"
  match:
    any:
      - resources:
          kinds: [Pod]
          selector:
            matchLabels: {temporary: "true"}
  conditions:
    all:
      - key: "{{ target.status.phase || '' }}"
        operator: Equals
        value: Succeeded
---
# DeletingPolicy: delete on a schedule, with CEL
apiVersion: policies.kyverno.io/v1
kind: DeletingPolicy
metadata:
  name: remove-finished-jobs
spec:
  schedule: "0 3 * * *"
  matchConstraints:
    resourceRules:
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs]
    objectSelector:
      matchLabels: {temporary: "true"}
  conditions:
    - name: finished
      expression: has(object.status) && has(object.status.completionTime)
---
# NamespacedDeletingPolicy: delete on a schedule, with CEL
apiVersion: policies.kyverno.io/v1
kind: NamespacedDeletingPolicy
metadata:
  name: remove-finished-jobs-here
  namespace: $namespace
spec:
  schedule: "0 3 * * *"
  matchConstraints:
    resourceRules:
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs]
    objectSelector:
      matchLabels: {temporary: "true"}
  conditions:
    - name: finished
      expression: has(object.status) && has(object.status.completionTime)
