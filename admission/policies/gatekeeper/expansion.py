"""ExpansionTemplate: checking a workload by the objects that it will make, such as a Deployment's Pod."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from pydantic import Field

from admission.base.errors import EvaluationError, PolicyError
from admission.cluster.door import Door
from admission.cluster.queries import Query
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.kube import kinds
from admission.kube.read_paths import OBJECTS, Pattern, ReadPaths, in_objects, parts_meet
from admission.kube.review import Review
from admission.policies.gatekeeper.config import KindSpec
from admission.policies.gatekeeper.descriptor import FAMILY
from admission.policies.gatekeeper.matching import ApplyTo, Gvk
from admission.policies.gatekeeper.mutators import Mutator, settled
from admission.policies.gatekeeper.providers import Provider
from admission.policies.gatekeeper.requests import bare_request
from admission.rule import Companion
from admission.values import JsonObject, dig, dig_list, dig_map

MAX_DEPTH = 30


class ExpansionSpec(Spec):
    apply_to: tuple[ApplyTo, ...] = Field(min_length=1)
    template_source: str = Field(min_length=1)
    generated: KindSpec = Field(alias="generatedGVK")
    enforcement_action: Literal["", "deny", "warn", "dryrun"] = ""


@dataclass(frozen=True, slots=True, eq=False)
class Expansion:
    name: str
    parents: frozenset[Gvk]
    source: tuple[str, ...]
    made: Gvk
    action: str
    """What takes the place of a constraint's own, if anything."""

    def child_of(self, parent: JsonObject, namespace: str) -> JsonObject:
        if type(child := dig(parent, *self.source)) is not dict:
            raise EvaluationError(f"the ExpansionTemplate {self.name} finds no {'.'.join(self.source)}")
        name = str(dig(parent, "metadata", "name") or "")
        owner = {"apiVersion": parent.get("apiVersion"), "kind": parent.get("kind"), "name": name, "uid": ""}
        metadata = dig_map(child, "metadata") | {
            "name": f"{name}-{self.made.kind}".lower(),
            **({"namespace": namespace} if namespace else {}),
            "ownerReferences": [*dig_list(child, "metadata", "ownerReferences"), owner],
        }
        api_version = f"{self.made.group}/{self.made.version}".removeprefix("/")
        return {**child, "apiVersion": api_version, "kind": self.made.kind, "metadata": metadata}

    def in_parent(self, paths: ReadPaths) -> ReadPaths:
        """What is read of a parent, where these are read of its child."""

        def moved(patterns: frozenset[Pattern]) -> frozenset[Pattern]:
            inside = (one[1:] for one in patterns if not one or parts_meet(one[0], "object"))
            return frozenset((root, *self.source, *one) for one in inside for root in OBJECTS)

        return ReadPaths(moved(paths.values), moved(paths.present)) | in_objects("metadata.name")


class Generated(NamedTuple):
    by: Expansion
    review: Review
    """Of creating the object, in its parent's namespace."""


class Expander:
    def __init__(
        self, expansions: Sequence[Expansion], mutators: Sequence[Mutator], providers: Mapping[str, Provider]
    ) -> None:
        self.expansions = expansions
        self._mutators = [mutator for mutator in mutators if mutator.spec.match.source != "Original"]
        self._providers = providers

    def mutators_of(self, expansion: Expansion) -> list[Mutator]:
        return [mutator for mutator in self._mutators if mutator.applies_to(expansion.made)]

    def ancestry(self, last: Expansion) -> list[Expansion]:
        """It, and all whose children lead to it."""
        found = [last]
        for known in found:
            found += (one for one in self.expansions if one.made in known.parents and one not in found)
        return found

    def expand(self, review: Review, door: Door) -> list[Generated]:
        """Children, grandchildren and so on, each as the mutators would leave it. Constraints share them."""
        if self not in review.memo:
            asked = len(door.facts.asked)
            review.memo[self] = list(self._children(review, door, 1)), door.facts.asked[asked:]
            return list(review.memo[self][0])
        generated: list[Generated]
        lookups: list[Query]
        generated, lookups = review.memo[self]
        door.facts.asked += lookups  # so that the record knows what each constraint has seen
        return generated

    def _children(self, parent: Review, door: Door, depth: int) -> Iterator[Generated]:
        for expansion in self.expansions:
            if Gvk.of(parent) not in expansion.parents:
                continue
            door.deadline.check()
            if depth > MAX_DEPTH:
                raise EvaluationError(f"the expansion went past the limit of {MAX_DEPTH} levels")
            namespace = parent.namespace if parent.route.namespaced else ""
            child = _creating(expansion.child_of(parent.subject, namespace), parent)
            obj = settled(self.mutators_of(expansion), child.subject, partial(self._change, child, door))
            child = child.replace(object=obj)
            yield Generated(expansion, child)
            yield from self._children(child, door, depth + 1)

    def _change(self, child: Review, door: Door, mutator: Mutator, obj: JsonObject) -> JsonObject:
        if mutator.spec.match.miss_generated(child.replace(object=obj), door):
            return obj
        return mutator.change(obj, child, door, self._providers)


def _creating(obj: JsonObject, parent: Review) -> Review:
    request = bare_request(obj)
    gvk = request["kind"]
    resource = {"group": gvk["group"], "version": gvk["version"], "resource": kinds.guess_plural(gvk["kind"])}
    request |= {"operation": "CREATE", "resource": resource, "userInfo": parent.user}
    return Review(request, parent.phase, parent.given, parent.origin)


def compile_expansion(document: Document) -> Companion:
    spec = parse(ExpansionSpec, document.body.get("spec"), "spec")
    expansion = Expansion(
        document.name,
        frozenset(gvk for entry in spec.apply_to for gvk in entry.gvks),
        tuple(spec.template_source.split(".")),
        Gvk(spec.generated.group, spec.generated.version, spec.generated.kind),
        spec.enforcement_action,
    )
    warnings = (w for i, entry in enumerate(spec.apply_to) for w in entry.warnings(("spec", "applyTo", i)))

    def check(companions: Sequence[Companion]) -> None:
        others = [one.value for one in companions if isinstance(one.value, Expansion)]
        ancestry = Expander(others, (), {}).ancestry(expansion)
        if any(expansion.made in one.parents for one in ancestry):
            cause = f"a {expansion.made.kind} would be expanded into another, without end"
            fix = f"break the circle of {', '.join(one.name for one in ancestry)}"
            raise PolicyError(cause, fix=fix, path=("spec", "generatedGVK"))

    return Companion(FAMILY.identify(document), expansion, tuple(warnings), check=check)
