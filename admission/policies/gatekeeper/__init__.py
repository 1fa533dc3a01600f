"""Gatekeeper's kinds: templates and their constraints, mutators, expansion, and what configures them."""
