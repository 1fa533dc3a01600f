"""The family's documents in one release, as its constraints and mutators need them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TypeVar

from admission.documents.identity import Identity
from admission.policies.gatekeeper.config import Config
from admission.policies.gatekeeper.expansion import Expander, Expansion
from admission.policies.gatekeeper.mutators import Mutator
from admission.policies.gatekeeper.providers import Provider
from admission.policies.gatekeeper.template import Template
from admission.rule import Companion

Value = TypeVar("Value")


class Linked:
    def __init__(self, companions: Sequence[Companion]) -> None:
        self._companions = companions
        self._identities = {id(companion.value): companion.identity for companion in companions}
        self.templates = {template.kind: template for template in self._all(Template)}
        self.providers = {provider.name: provider for provider in self._all(Provider)}
        self.mutators = sorted(self._all(Mutator), key=lambda mutator: (mutator.kind, mutator.name))
        self.configs = self._all(Config)
        self.config = Config(
            tuple(sorted({kind for config in self.configs for kind in config.synced})),
            tuple(entry for config in self.configs for entry in config.exclusions),
        )
        """The Config with the SyncSets."""
        self.expander = Expander(self._all(Expansion), self.mutators, self.providers)

    def identities(self, *values: object) -> frozenset[Identity]:
        return frozenset(self._identities[id(value)] for value in values)

    def _all(self, kind: type[Value]) -> list[Value]:
        return [companion.value for companion in self._companions if isinstance(companion.value, kind)]


def linked_from(companions: Sequence[Companion]) -> Linked:
    """All the steps of a release get the same one, and so share what they expand."""
    return _linked(tuple(companions))


_linked = lru_cache(maxsize=1)(Linked)
