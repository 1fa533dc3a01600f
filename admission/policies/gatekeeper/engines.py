"""What a template's code compiles to, whichever engine it is written for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from admission.cluster.door import Door
from admission.cluster.queries import Read
from admission.kube.read_paths import NOTHING, Pattern, ReadPaths
from admission.kube.review import Review
from admission.policies.gatekeeper.inventory import Inventory
from admission.policies.gatekeeper.providers import Provider
from admission.rule import FailurePolicy, Outcome
from admission.values import JsonObject


@dataclass(frozen=True, slots=True)
class Binding:
    """What one constraint gives its template."""

    constraint: JsonObject
    """With its parameters checked and defaulted."""
    inventory: Inventory
    providers: Mapping[str, Provider]


Check = Callable[[Binding, JsonObject, Review, Door], Outcome]
"""Given also the request as the template is to see it."""


@dataclass(frozen=True, slots=True)
class Code:
    check: Check
    paths: ReadPaths
    strings: frozenset[str]
    """Its literals, or at least those that name an operation or a provider."""
    message: str = ""
    reads: frozenset[Read] = frozenset()
    data_paths: frozenset[Pattern] = frozenset()
    data_fields: ReadPaths = NOTHING
    """From `data` down, into the objects."""
    calls_providers: bool = False
    is_cel: bool = False
    failure_policy: FailurePolicy = FailurePolicy.FAIL
