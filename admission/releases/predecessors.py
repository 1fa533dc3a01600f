"""The controllers that people move from, as the families describe them."""

from admission.policies.family import Predecessor
from admission.releases.families import FAMILIES

PREDECESSORS = {family.predecessor.name: family.predecessor for family in FAMILIES if family.predecessor}
"""By name, which is how flags such as `--adopt-kyverno` ask for one."""

_BY_GROUP = {group: family.predecessor for family in FAMILIES for group in family.groups}


def predecessor_of(group: str) -> Predecessor | None:
    """What ran the policies of this API group."""
    return _BY_GROUP.get(group)
