"""Modes that an administrator has lowered. They lie over a release's documents, and change no revision."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from admission.documents.document import Document
from admission.identity import Identity
from admission.rule import Mode
from admission.values import Json, JsonObject, dig_list, dig_map, with_value

Lowered = Mapping[str, str]
"""The strictest mode left to each plugin step, by its name, and each policy, by its full name."""

SHADOW = "every step (shadow mode)"
"""A key that stands for all. The server's --shadow sets and removes it, and resuming leaves it."""


def ceiling_of(step: str, lowered: Lowered) -> str | None:
    ceilings = (lowered[key] for key in (step, SHADOW) if key in lowered)
    return min(ceilings, key=lambda mode: list(Mode).index(Mode(mode)), default=None)


def capped(strictness: JsonObject, ceiling: str, *, inherits: bool = False) -> JsonObject:
    """`inherits` is for a policy's step, which without a mode of its own takes the policy's."""
    result = dict(strictness)
    if strictness.get("mode") is not None or not inherits:
        result["mode"] = _lower(strictness.get("mode"), ceiling)
    if modes := dig_map(strictness, "namespaceModes"):
        result["namespaceModes"] = {namespace: _lower(mode, ceiling) for namespace, mode in modes.items()}
    return result


def lowered_chain(chain: Document, lowered: Lowered, policies: Iterable[Identity]) -> Document:
    ceilings = {
        name: c for one in policies if (c := ceiling_of(one.full, lowered)) for name in one.references
    }

    def lowered_step(step: JsonObject) -> JsonObject:
        policy = step.get("policy")
        ceiling = ceilings.get(policy) if policy else ceiling_of(step.get("name") or step["plugin"], lowered)
        return capped(step, ceiling, inherits=bool(policy)) if ceiling else step

    steps = dig_list(chain.body, "spec", "steps")
    if (changed := [lowered_step(step) for step in steps]) == steps:
        return chain
    return replace(chain, body=with_value(chain.body, ("spec", "steps"), changed), edited=True)


def _lower(written: Json, ceiling: str) -> str:
    mode = Mode.OFF if written is False else Mode(written or Mode.ENFORCE)
    return min(mode, Mode(ceiling), key=list(Mode).index).value
