# No two Ingresses may have the same host.
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: uniquehosts
spec:
  crd:
    spec:
      names:
        kind: UniqueHosts
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package uniquehosts

        is_reviewed(ingress) {
          ingress.metadata.namespace == input.review.object.metadata.namespace
          ingress.metadata.name == input.review.object.metadata.name
        }

        violation[{"msg": msg}] {
          host := input.review.object.spec.rules[_].host
          ingress := data.inventory.namespace[namespace][version].Ingress[name]
          regex.match(`^(extensions|networking\.k8s\.io)/`, version)
          ingress.spec.rules[_].host == host
          not is_reviewed(ingress)
          msg := sprintf("%v/%v has the host %v already", [namespace, name, host])
        }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: UniqueHosts
metadata:
  name: unique-hosts
spec:
  # Not in scans, which would compare each Ingress with each while the reviews are timed.
  enforcementAction: scoped
  scopedEnforcementActions:
    - action: deny
      enforcementPoints:
        - name: validation.gatekeeper.sh
  match:
    kinds:
      - apiGroups: [networking.k8s.io]
        kinds: [Ingress]
---
apiVersion: syncset.gatekeeper.sh/v1alpha1
kind: SyncSet
metadata:
  name: ingresses
spec:
  gvks:
    - {group: networking.k8s.io, version: v1, kind: Ingress}
