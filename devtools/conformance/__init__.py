"""Runs Kyverno's cluster tests against Gatehouse on a real kube-apiserver: `make conformance`."""
