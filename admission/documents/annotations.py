"""Annotations that describe a policy of any family. They keep the names that report tools know."""

_PREFIX = "policies.kyverno.io/"

TITLE = f"{_PREFIX}title"
DESCRIPTION = f"{_PREFIX}description"
CATEGORY = f"{_PREFIX}category"
SEVERITY = f"{_PREFIX}severity"
SCORED = f"{_PREFIX}scored"
"""With "false", a failure counts as a warning."""
