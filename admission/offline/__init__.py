"""Policies tried on manifests, away from any webhook: the heart of `gatehouse test` and `apply`."""
