"""Gatekeeper's API groups and other fixed names."""

TEMPLATES = "templates.gatekeeper.sh"
CONSTRAINTS = "constraints.gatekeeper.sh"
MUTATIONS = "mutations.gatekeeper.sh"
EXPANSION = "expansion.gatekeeper.sh"
CONFIG = "config.gatekeeper.sh"
SYNC_SETS = "syncset.gatekeeper.sh"
EXTERNAL_DATA = "externaldata.gatekeeper.sh"
TESTS = "test.gatekeeper.sh"

TARGET = "admission.k8s.gatekeeper.sh"
IGNORE_LABEL = "admission.gatekeeper.sh/ignore"
