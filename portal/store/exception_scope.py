"""What an exception lifts and for which objects, in words."""

from dataclasses import dataclass

from admission.base.wildcard import has_wildcard
from admission.documents.document import Document
from admission.documents.kinds import API_VERSION
from admission.documents.schema import parse
from admission.engine.release import Release
from admission.kube import kinds
from admission.releases.exceptions import ExceptionSpec, Objects, WorkloadSpec
from admission.rule import Exemption
from portal.people.access import Access


@dataclass(frozen=True)
class Scope:
    objects: str
    warning: str = ""
    """Empty if it covers one workload or one object."""


def scope_of(document: Document) -> Scope:
    if (document.api_version, document.kind) != (API_VERSION, "Exception"):
        warning = "This can be wider than one workload: it covers every object that meets its conditions."
        return Scope("Every object that meets the conditions in its text", warning)
    objects = parse(ExceptionSpec, document.body.get("spec"), "spec").objects
    words = " ".join(filter(None, (_which(objects), _labels(objects), _where(objects))))
    if _is_one(objects):
        return Scope(words)
    return Scope(words, f"This is wider than one workload. It covers {words}, whoever makes them.")


def lifted_rules(exemption: Exemption, release: Release, access: Access) -> dict[str, list[str]]:
    """The names of the rules, by the name of their step."""
    found = {
        step.name: [r.name for r in step.program.rules if exemption.covers(step.name, step.policy, r.name)]
        for step in release.steps
        if not step.namespace or access.can_see(step.namespace)
    }
    return {step: list(filter(None, dict.fromkeys(rules))) for step, rules in found.items() if rules}


def _is_one(objects: Objects) -> bool:
    named = objects.workload or (_names_one(objects.kinds) and _names_one(objects.names))
    return bool(named) and (_names_one(objects.namespaces) or _has_no_namespace(objects))


def _names_one(patterns: tuple[str, ...]) -> bool:
    return len(patterns) == 1 and not has_wildcard(patterns[0])


def _has_no_namespace(objects: Objects) -> bool:
    named = {objects.workload.kind} if objects.workload else set(objects.kinds)
    return bool(named) and named <= {one.kind for one in kinds.SERVED if not one.namespaced}


def _which(objects: Objects) -> str:
    if objects.workload:
        return _workload(objects.workload)
    article = "the" if _names_one(objects.kinds) and _names_one(objects.names) else "every"
    named = f" named {' or '.join(objects.names)}" if objects.names else ""
    return f"{article} {' or '.join(objects.kinds) or 'object'}{named}"


def _workload(workload: WorkloadSpec) -> str:
    named = f"the {workload.kind} {workload.name or f'{workload.generate_name}*'}"
    return f"{named} and what it makes" if workload.api_group and workload.workload.makes_pods else named


def _labels(objects: Objects) -> str:
    if not objects.selector or objects.selector.empty:
        return ""
    selector = objects.selector.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for one in selector.get("matchExpressions", ()):
        terms.append(f"{one['key']} {one['operator']} {'|'.join(one.get('values') or ())}".strip())
    return f"with the labels {', '.join(terms)}"


def _where(objects: Objects) -> str:
    if objects.namespaces:
        return f"in {' or '.join(objects.namespaces)}"
    return "" if _has_no_namespace(objects) else "in any namespace"
