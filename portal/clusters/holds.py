"""What keeps steps below the modes that their documents give."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from admission.rule import Mode

_SHADOW = "every step (shadow mode)"
_UNTIL_CHECKED = " (until it passes the checks)"


@dataclass(frozen=True)
class Holds:
    """A plugin step goes by its name here, and a policy by its full name."""

    lowered: Mapping[str, str] = field(default_factory=dict)
    """The strictest mode that an administrator has left to each step. Resuming ends these, and no others."""
    held_back: frozenset[str] = frozenset()
    """The steps that stay in audit until a worker finds that they pass the checks of publishing."""
    shadow: bool = False
    """Every step is in audit. The server's --shadow sets and ends it."""

    def __bool__(self) -> bool:
        return bool(self.lowered or self.held_back or self.shadow)

    def holding_back(self, steps: Iterable[str]) -> "Holds":
        return replace(self, held_back=self.held_back.union(steps))

    def ceiling_of(self, step: str) -> str | None:
        ceilings = [Mode(self.lowered[step])] if step in self.lowered else []
        if self.shadow or step in self.held_back:
            ceilings.append(Mode.AUDIT)
        return min(ceilings, key=list(Mode).index).value if ceilings else None

    def listing(self) -> dict[str, str]:
        """Each hold's title with its mode, as pages, the API, change records and release copies have them."""
        titles = [step + _UNTIL_CHECKED for step in sorted(self.held_back)] + [_SHADOW] * self.shadow
        return {**self.lowered, **dict.fromkeys(titles, Mode.AUDIT.value)}

    @classmethod
    def of_listing(cls, listing: Mapping[str, str]) -> "Holds":
        waiting = {title for title in listing if title.endswith(_UNTIL_CHECKED)}
        return cls(
            {title: mode for title, mode in listing.items() if title != _SHADOW and title not in waiting},
            frozenset(title.removesuffix(_UNTIL_CHECKED) for title in waiting),
            _SHADOW in listing,
        )
