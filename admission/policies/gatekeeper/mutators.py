"""A mutator by itself: its checked location, and the change that it makes there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from admission.base.errors import EvaluationError, LookupFailed, PolicyError
from admission.cluster.door import Door
from admission.documents.document import Document
from admission.documents.schema import parse
from admission.kube.read_paths import ReadPaths
from admission.kube.review import Review
from admission.policies.gatekeeper import mutator_spec as specs
from admission.policies.gatekeeper.external_values import assign_external
from admission.policies.gatekeeper.locations import (
    MISSING,
    Item,
    Location,
    Setter,
    Steps,
    as_pattern,
    parse_location,
)
from admission.policies.gatekeeper.matching import Gvk
from admission.policies.gatekeeper.providers import Provider
from admission.values import Json, JsonObject, dig, same

AnySpec = specs.AssignSpec | specs.AssignMetadataSpec | specs.ModifySetSpec | specs.AssignImageSpec

_SPECS: dict[str, type[AnySpec]] = {
    "Assign": specs.AssignSpec,
    "AssignMetadata": specs.AssignMetadataSpec,
    "ModifySet": specs.ModifySetSpec,
    "AssignImage": specs.AssignImageSpec,
}
_LOCATION = ("spec", "location")
_ASSIGN = ("spec", "parameters", "assign")


@dataclass(frozen=True, eq=False)
class Mutator:
    kind: str
    name: str
    spec: AnySpec
    location: Location

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"

    @cached_property
    def gvks(self) -> frozenset[Gvk] | None:
        """None for AssignMetadata, which suits every kind."""
        if not isinstance(self.spec, specs.AppliedSpec):
            return None
        listed = (gvk for entry in self.spec.apply_to for gvk in entry.gvks)
        return frozenset(gvk for gvk in listed if self.spec.match.has_kind(gvk.group, gvk.kind))

    def applies_to(self, gvk: Gvk) -> bool:
        return self.spec.match.has_kind(gvk.group, gvk.kind) if self.gvks is None else gvk in self.gvks

    @cached_property
    def assigned(self) -> specs.Assigned | None:
        parameters = self.spec.parameters
        return parameters.assign if isinstance(parameters, specs.MetadataParameters) else None

    @property
    def external(self) -> specs.ExternalData | None:
        return self.assigned.external_data if self.assigned else None

    @cached_property
    def paths(self) -> ReadPaths:
        steps, external = self.location.steps, self.external
        values = {
            (*as_pattern(steps[: depth + 1]), step.key)
            for depth, step in enumerate(steps)
            if isinstance(step, Item) and step.value is not None
        }
        if self.kind == "AssignImage" or (external and external.data_source == "ValueAtLocation"):
            values.add(as_pattern(steps))
        elif external:
            values.add(("userInfo", "username"))
        elif self.assigned and self.assigned.from_metadata:
            values.add(("object", "metadata", self.assigned.from_metadata.field))
        tested = frozenset(as_pattern(steps[: depth + 1]) for depth in self.location.must_exist)
        return ReadPaths(frozenset(values), tested, frozenset({as_pattern(steps)})) | self.spec.match.paths

    def change(
        self, obj: JsonObject, review: Review, door: Door, providers: Mapping[str, Provider]
    ) -> JsonObject:
        """The object itself, if there is nothing to change."""
        if external := self.external:
            if external.provider not in providers:
                raise LookupFailed(f"there is no Provider {external.provider!r}; import it")
            return assign_external(self.location, external, providers[external.provider], obj, review, door)
        return self.change_alone(obj, review.namespace if review.route.namespaced else "")

    def change_alone(self, obj: JsonObject, namespace: str) -> JsonObject:
        """For one that asks no provider."""
        parameters = self.spec.parameters
        setter: Setter
        if isinstance(parameters, specs.SetParameters):
            setter = partial(self._modified_set, parameters)
        elif isinstance(parameters, specs.ImageParameters):
            setter = partial(self._assigned_image, parameters)
        elif source := parameters.assign.from_metadata:
            setter = _always(namespace if source.field == "namespace" else dig(obj, "metadata", "name") or "")
        else:
            setter = _always(parameters.assign.value)
        return self.location.changed(obj, setter)

    def _modified_set(self, parameters: specs.SetParameters, old: Json) -> Json:
        if type(items := [] if old is MISSING else old) is not list:
            raise EvaluationError(f"{self.location.text} is not a list")
        items, values = list(items), parameters.values.from_list
        if parameters.operation == "prune":
            return old if old is MISSING else [item for item in items if not _holds(values, item)]
        for value in values:
            if not _holds(items, value):
                items.append(value)
        return items or old

    def _assigned_image(self, parameters: specs.ImageParameters, old: Json) -> str:
        if type(image := "" if old is MISSING else old) is not str:
            raise EvaluationError(f"{self.location.text} is not text")
        return parameters.assigned_to(image)


def settled(
    mutators: Sequence[Mutator], obj: JsonObject, change: Callable[[Mutator, JsonObject], JsonObject]
) -> JsonObject:
    """Runs them in rounds until one changes nothing, as the engine does for the steps of a request."""
    busy: list[Mutator] = []
    for _ in range(len(mutators) + 2):
        before, busy = obj, []
        for mutator in mutators:
            if (after := change(mutator, obj)) is not obj:
                obj = after
                busy.append(mutator)
        if same(before, obj):
            return obj
    raise NeverSettles(busy)


class NeverSettles(EvaluationError):
    def __init__(self, mutators: list[Mutator]) -> None:
        names = ", ".join(map(str, mutators))
        super().__init__(f"the mutators never settle, as {names} changed the object in every round")
        self.mutators = mutators


def parse_mutator(document: Document) -> Mutator:
    spec = parse(_SPECS[document.kind], document.body.get("spec"), "spec")
    steps = _parsed(spec.location, *_LOCATION)
    if isinstance(spec, specs.AssignMetadataSpec):
        _check_metadata(steps, spec.parameters.assign)
        must_exist = {len(steps) - 1: False}  # it never replaces a label or an annotation
    else:
        _check_location(document.kind, steps, spec)
        must_exist = _path_tests(steps, spec.parameters.path_tests)
    return Mutator(document.kind, document.name, spec, Location(spec.location, steps, must_exist))


def _parsed(text: str, *path: str | int) -> Steps:
    try:
        return parse_location(text)
    except PolicyError as error:
        raise error.below(*path) from None


def _check_metadata(steps: Steps, assigned: specs.Assigned) -> None:
    is_entry = len(steps) == 3 and isinstance(steps[2], str)
    if not is_entry or steps[:2] not in (("metadata", "labels"), ("metadata", "annotations")):
        fix = 'write metadata.labels.KEY or metadata.annotations.KEY, with a key such as "a.b/c" in quotes'
        raise PolicyError("AssignMetadata sets only a label or an annotation", fix=fix, path=_LOCATION)
    if not isinstance(assigned.value, str | None):
        raise PolicyError("this is not text", fix="put it in quotes", path=(*_ASSIGN, "value"))
    if assigned.external_data and assigned.external_data.data_source != "Username":
        cause = "AssignMetadata sets only what is missing, so there is no value to send"
        raise PolicyError(cause, fix="give dataSource: Username", path=(*_ASSIGN, "externalData"))


def _check_location(kind: str, steps: Steps, spec: AnySpec) -> None:
    if steps[0] == "metadata":
        raise PolicyError(f"{kind} cannot change metadata", fix="use AssignMetadata", path=_LOCATION)
    last = steps[-1]
    if isinstance(last, str):
        if len(steps) > 1 and isinstance(item := steps[-2], Item) and item.key == last:
            cause = f"this would change {last}, by which the list's items are found"
            raise PolicyError(cause, fix="assign the whole item", path=_LOCATION)
    elif not isinstance(spec, specs.AssignSpec) or last.value is None:
        cause = "the location cannot end in a list's items"
        raise PolicyError(cause, fix="end it in a field", path=_LOCATION)
    elif not last.is_in(spec.parameters.assign.value):
        cause = f"the value must be the whole item, with {last.key}: {last.value}"
        raise PolicyError(cause, fix="give such a map as the value", path=_ASSIGN)


def _path_tests(steps: Steps, tests: Sequence[specs.PathTest]) -> dict[int, bool]:
    must_exist: dict[int, bool] = {}
    for index, test in enumerate(tests):
        path = ("spec", "parameters", "pathTests", index)
        tested = _parsed(test.sub_path, *path, "subPath")
        if tested != steps[: len(tested)]:
            fix = "test the location, or a beginning of it"
            raise PolicyError("the subPath does not lead to the location", fix=fix, path=(*path, "subPath"))
        depth, exists = len(tested) - 1, test.condition == "MustExist"
        for other, other_exists in must_exist.items():
            if exists != other_exists and (other <= depth if exists else depth <= other):
                cause = "this test and an earlier one can never both hold"
                raise PolicyError(cause, fix="remove one of them", path=path)
        must_exist[depth] = exists
    return must_exist


def _always(value: Json) -> Setter:
    return lambda _: value


def _holds(items: Sequence[Json], value: Json) -> bool:
    return any(same(item, value) for item in items)
