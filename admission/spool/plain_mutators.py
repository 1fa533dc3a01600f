"""Tell the mutators that cannot move a Secret's value, such as one that sets a fixed label on everything.

It goes by what a patch names, and whatever it does not recognise may move one.
"""

import json
import re

from admission.release import Planned, Release, Step
from admission.values import Json, dig, dig_list, dig_map

_PLUGINS_THAT_CHANGE_NOTHING = ("AlwaysAdmit", "AlwaysDeny", "NamespaceAutoProvision", "NamespaceLifecycle")

_OPEN_FIELD = (
    r"(?:request\.(?:userInfo\.username|namespace|name|operation)"
    r"|(?:request\.)?object\.(?:kind|metadata\.(?:namespace|name)))\b"
)
_OPEN_VARIABLE = re.compile(rf"\{{\{{ *{_OPEN_FIELD} *\}}\}}")
_OPEN_IN_CEL = re.compile(rf"(?<![\w.])(?:{_OPEN_FIELD}|has\(object(?:\.\w+)+\))")
# `from` is where a JSON patch copies or moves from. An escape could spell it.
_IN_A_JSON_PATCH = re.compile(r"\{\{|\bfrom\b|\\[xuU]")
_IN_CEL = re.compile(r"\b(?:object|oldObject|request|variables|images|random|from)\b")


def is_plain(release: Release, planned: Planned) -> bool:
    step = planned.step
    if step.policy is None:
        return _plugin_of(step) in _PLUGINS_THAT_CHANGE_NOTHING
    bodies = (one.document.body for one in release.compiled.values() if one.identity == step.policy)
    spec = dig_map(next(bodies, None), "spec")
    if mutations := dig_list(spec, "mutations"):
        return all(map(_is_plain_cel, mutations))
    rules = [rule for rule in dig_list(spec, "rules") if dig(rule, "name") == planned.rule.name]
    return bool(rules) and all(map(_is_plain_rule, rules))


def _plugin_of(step: Step) -> str | None:
    specs = step.chain.spec.steps if step.chain else ()
    return next(
        (spec.plugin for spec in specs if spec.plugin and step.name == (spec.name or spec.plugin)), None
    )


def _is_plain_rule(rule: Json) -> bool:
    mutate = dig_map(rule, "mutate")
    if text := mutate.get("patchesJson6902"):
        return not _IN_A_JSON_PATCH.search(text)
    patch = mutate.get("patchStrategicMerge")
    return bool(patch) and "{{" not in _OPEN_VARIABLE.sub("_", json.dumps(patch))


def _is_plain_cel(mutation: Json) -> bool:
    text = dig(mutation, "applyConfiguration", "expression") or dig(mutation, "jsonPatch", "expression")
    return type(text) is str and not _IN_CEL.search(_OPEN_IN_CEL.sub("_", text))
