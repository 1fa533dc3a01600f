"""What an exception lifts and for which objects, in words."""

from dataclasses import dataclass

from admission.documents.document import Document
from admission.engine.release import Release
from admission.releases.document_kinds import compile_document
from admission.rule import Exemption
from portal.people.access import Access


@dataclass(frozen=True)
class Scope:
    objects: str
    warning: str = ""
    """Empty if it covers one workload or one object."""


def scope_of(exemption: Exemption) -> Scope:
    sets = exemption.objects
    words = "; and ".join(map(str, sets))
    places = {(one.namespaces, one.names, one.workload) for one in sets}
    if len(places) == 1 and all(one.is_one_workload for one in sets):
        return Scope(words)
    if any(one.conditions for one in sets):
        return Scope(words, f"This can be wider than one workload. It covers {words}.")
    return Scope(words, f"This is wider than one workload. It covers {words}, whoever makes them.")


def scope_in(document: Document) -> Scope:
    """Of a document that need not be live. Raises Invalid."""
    exemption = compile_document(document, lenient=True).value
    assert isinstance(exemption, Exemption)
    return scope_of(exemption)


def lifted_rules(exemption: Exemption, release: Release, access: Access) -> dict[str, list[str]]:
    """The names of the rules, by the name of their step."""
    found = {
        step.name: [r.name for r in step.program.rules if exemption.covers(step.name, step.policy, r.name)]
        for step in release.steps
        if not step.namespace or access.can_see(step.namespace)
    }
    return {step: list(filter(None, dict.fromkeys(rules))) for step, rules in found.items() if rules}
