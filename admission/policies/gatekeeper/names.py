"""Gatekeeper's API groups and other fixed names."""

import re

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
KIND = re.compile(r"[A-Za-z]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?")
