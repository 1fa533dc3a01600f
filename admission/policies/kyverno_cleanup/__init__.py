"""Kyverno's policies that delete existing objects on a schedule, and its label for the same."""
