"""Kyverno's ClusterPolicy, Policy, PolicyException and GlobalContextEntry."""
