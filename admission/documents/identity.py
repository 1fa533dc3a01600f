"""How documents are named, and how a shorter name is resolved."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from admission.base.errors import PolicyError, suggest


class Identity(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.short}"

    @property
    def short(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def full(self) -> str:
        return f"{self.kind}.{self.group}/{self.short}"

    @property
    def references(self) -> set[str]:
        return {self.name, self.short, str(self), self.full}


class Names:
    """Resolves `name`, `namespace/name`, `Kind/[namespace/]name` and `Kind.group/[namespace/]name`."""

    def __init__(self, identities: Iterable[Identity]) -> None:
        self._named: dict[str, list[Identity]] = defaultdict(list)
        for identity in identities:
            for reference in identity.references:
                self._named[reference].append(identity)

    def resolve(self, reference: str) -> Identity:
        match self._named.get(reference, []):
            case [identity]:
                return identity
            case []:
                fix = suggest(reference, self._named) if self._named else "import or create it first"
                raise PolicyError(f"there is no policy {reference!r}", fix=fix)
            case several:
                choices = ", ".join(sorted(identity.full for identity in several))
                raise PolicyError(f"{reference!r} could be several policies", fix=f"write one of: {choices}")
