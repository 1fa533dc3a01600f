"""Small policies as their authors would type them."""


def label_policy(name="require-team", label="team", action="Enforce", kind="ClusterPolicy", namespace=""):
    return f"""\
# Every pod names its {label}.
apiVersion: kyverno.io/v1
kind: {kind}
metadata:
  name: {name}{f"{chr(10)}  namespace: {namespace}" if namespace else ""}
spec:
  rules:
    - name: check
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: {action}
        message: the label {label} is required
        pattern:
          metadata:
            labels:
              {label}: "?*"
"""
