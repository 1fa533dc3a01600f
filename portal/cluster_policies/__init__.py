"""Policies that come from the cluster, and running in Kyverno's shadow."""
