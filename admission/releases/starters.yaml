# Chain: plugins and policies in order
apiVersion: gatehouse.dev/v1
kind: Chain
metadata:
  name: pod-security
spec:
  steps:
    - plugin: PodSecurity
      mode: audit
      config:
        defaults: {enforce: baseline}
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
