"""Holds lie over a release's documents, and change no revision."""

from collections.abc import Iterable
from dataclasses import replace

from admission.documents.document import Document
from admission.documents.identity import Identity
from admission.engine.release import Release
from admission.engine.step import Step
from admission.plugins.kit.run_levels import SKIPPED
from admission.rule import Mode
from admission.values import Json, JsonObject, dig_list, dig_map, with_value
from portal.clusters.holds import Holds


def keys_of(step: Step, release: Release) -> list[str]:
    """What must be lowered to lower this step. The run levels' guard is as strict as the steps it guards."""
    if step.policy or step.chain:
        return [step.policy.full if step.policy else step.name]
    specs = (spec for one in release.steps if one.chain for spec in one.chain.spec.steps)
    return sorted({spec.name or spec.plugin for spec in specs if spec.plugin and spec.plugin in SKIPPED})


def capped(strictness: JsonObject, ceiling: str, *, inherits: bool = False) -> JsonObject:
    """`inherits` is for a policy's step, which without a mode of its own takes the policy's."""
    result = dict(strictness)
    if strictness.get("mode") is not None or not inherits:
        result["mode"] = _lower(strictness.get("mode"), ceiling)
    if modes := dig_map(strictness, "namespaceModes"):
        result["namespaceModes"] = {namespace: _lower(mode, ceiling) for namespace, mode in modes.items()}
    return result


def lowered_chain(chain: Document, holds: Holds, policies: Iterable[Identity]) -> Document:
    ceilings = {name: c for one in policies if (c := holds.ceiling_of(one.full)) for name in one.references}

    def lowered_step(step: JsonObject) -> JsonObject:
        policy = step.get("policy")
        ceiling = ceilings.get(policy) if policy else holds.ceiling_of(step.get("name") or step["plugin"])
        return capped(step, ceiling, inherits=bool(policy)) if ceiling else step

    steps = dig_list(chain.body, "spec", "steps")
    if (changed := [lowered_step(step) for step in steps]) == steps:
        return chain
    return replace(chain, body=with_value(chain.body, ("spec", "steps"), changed), edited=True)


def _lower(written: Json, ceiling: str) -> str:
    mode = Mode.OFF if written is False else Mode(written or Mode.ENFORCE)
    return min(mode, Mode(ceiling), key=list(Mode).index).value
