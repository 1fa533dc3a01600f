"""Kubernetes' own notions: reviews, kinds, selectors, quantities, patches and schemas."""
