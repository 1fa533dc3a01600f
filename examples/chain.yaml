# Mutators run first, in this order. Validators then see the result.
apiVersion: gatehouse.dev/v1
kind: Chain
metadata:
  name: default
spec:
  steps:
    - plugin: AddAutoscalerAnnotation
      config:
        ignoredNamespaces: [batch]
    - policy: require-team-label
      mode: warn
    - plugin: PodSecurity
      config:
        defaults: {enforce: baseline}
    - plugin: DenyIngresses
