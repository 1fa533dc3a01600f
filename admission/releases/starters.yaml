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
