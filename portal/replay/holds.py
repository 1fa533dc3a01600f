"""A draft is replayed as it will act once the holds on it end. Held at `audit`, it would seem harmless."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from admission.replay.plans import Plans
from portal.clusters.holds import Holds
from portal.store.contents import Contents
from portal.store.lowered_modes import keys_of
from portal.store.releases import compile_contents, release_contents


class Unheld(NamedTuple):
    contents: Contents
    held: dict[str, str]
    """The changed steps that were held, each with the mode that it was held at."""


def without_holds_on_changes(
    base: int, contents: Contents, namespaces: Collection[str] | None = None
) -> Unheld:
    return unheld(release_contents(base), contents, namespaces) if contents.holds else Unheld(contents, {})


def unheld(base: Contents, contents: Contents, namespaces: Collection[str] | None = None) -> Unheld:
    """Other steps stay held, since what they would deny is not this draft's doing."""
    if not (holds := contents.holds):
        return Unheld(contents, {})
    before, after = (compile_contents(replace(c, holds=Holds())) for c in (base, contents))
    changed = Plans(after).steps_not_in(Plans(before))
    changed = [step for step in changed if namespaces is None or step.namespace in ("", *namespaces)]
    ceilings = {
        key: mode for s in after.steps for key in keys_of(s, after) if (mode := holds.ceiling_of(key))
    }
    freed = {key: step.name for step in changed for key in keys_of(step, after) if key in ceilings}
    if not freed:
        return Unheld(contents, {})
    others = Holds({key: mode for key, mode in ceilings.items() if key not in freed})
    return Unheld(replace(contents, holds=others), {name: ceilings[key] for key, name in freed.items()})
