"""Kyverno's test files, which may test policies of any family."""
