"""Kubernetes' own policy kinds: ValidatingAdmissionPolicy, MutatingAdmissionPolicy and their bindings."""
