"""Chains as the apiserver and OpenShift configure them: their default orders, and their config files."""
