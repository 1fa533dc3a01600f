# Gatekeeper ConstraintTemplate: needs a constraint
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: neededlabels
spec:
  crd:
    spec:
      names:
        kind: NeededLabels
      validation:
        openAPIV3Schema:
          type: object
          properties:
            labels:
              type: array
              items: {type: string}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package neededlabels

        violation[{"msg": msg}] {
          label := input.parameters.labels[_]
          not input.review.object.metadata.labels[label]
          msg := sprintf("add the label %v", [label])
        }
---
# Gatekeeper constraint: needs its template
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: NeededLabels
metadata:
  name: deployments-have-a-team
spec:
  enforcementAction: dryrun
  match:
    kinds:
      - apiGroups: [apps]
        kinds: [Deployment]
  parameters:
    labels: [team]
---
# Gatekeeper Assign: sets a field that is missing
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata:
  name: no-privilege-escalation
spec:
  applyTo:
    - groups: [""]
      versions: [v1]
      kinds: [Pod]
      operations: [CREATE]
  location: "spec.containers[name: *].securityContext.allowPrivilegeEscalation"
  parameters:
    pathTests:
      - subPath: "spec.containers[name: *].securityContext.allowPrivilegeEscalation"
        condition: MustNotExist
    assign:
      value: false
---
# Gatekeeper AssignMetadata: adds a label
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata:
  name: default-tier
spec:
  match:
    kinds:
      - apiGroups: [""]
        kinds: [Pod]
  location: metadata.labels.tier
  parameters:
    assign:
      value: standard
---
# Gatekeeper AssignImage: changes a registry
apiVersion: mutations.gatekeeper.sh/v1alpha1
kind: AssignImage
metadata:
  name: use-the-mirror
spec:
  applyTo:
    - groups: [""]
      versions: [v1]
      kinds: [Pod]
      operations: [CREATE]
  match:
    namespaces: [$namespace]
  location: "spec.containers[name: *].image"
  parameters:
    assignDomain: mirror.example
---
# Gatekeeper ModifySet: adds to a list
apiVersion: mutations.gatekeeper.sh/v1
kind: ModifySet
metadata:
  name: drop-net-raw
spec:
  applyTo:
    - groups: [""]
      versions: [v1]
      kinds: [Pod]
      operations: [CREATE]
  location: "spec.containers[name: *].securityContext.capabilities.drop"
  parameters:
    values:
      fromList: [NET_RAW]
