"""Every policy family, and so every kind of document. A new family is one more entry here."""

from collections import ChainMap
from collections.abc import Mapping

from admission.policies.family import Kind
from admission.policies.gatekeeper.descriptor import FAMILY as GATEKEEPER
from admission.policies.kyverno.descriptor import FAMILY as KYVERNO
from admission.policies.kyverno_cel.descriptor import FAMILY as KYVERNO_CEL
from admission.policies.kyverno_cleanup.descriptor import FAMILY as KYVERNO_CLEANUP
from admission.policies.native.descriptor import FAMILY as NATIVE
from admission.releases.own_kinds import OWN, PLUGIN_OBJECTS

FAMILIES = (OWN, KYVERNO, KYVERNO_CEL, KYVERNO_CLEANUP, NATIVE, GATEKEEPER, PLUGIN_OBJECTS)

# A ChainMap lists its last map first.
KINDS: Mapping[tuple[str, str], Kind] = ChainMap(*(family.kinds for family in reversed(FAMILIES)))
"""By group and name. A look-up also finds any kind of an open group, which a listing leaves out."""
