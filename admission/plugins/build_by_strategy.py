"""Lets a user write a Build or BuildConfig only with the right to its strategy.

| Strategy | Takes `create`, in `build.openshift.io`, on |
|---|---|
| Docker | `builds/docker` |
| Docker, with an `imageOptimizationPolicy` other than `None` | `builds/optimizeddocker` |
| Source | `builds/source` |
| Custom | `builds/custom` |
| JenkinsPipeline | `builds/jenkinspipeline` |

A request to clone or instantiate is judged by the object that it names. An unknown strategy is refused.
Updates of only owner references or finalizers pass, and so does `builds/details`.

Differences from upstream:

- A CRD lets an object name several strategies. Each takes its right.
- `resources` ties the values of any kind's field to rights in the same way, since RBAC accepts made-up
  subresources.
"""

from collections.abc import Iterator

from pydantic import Field

from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.cluster.queries import Get, Read
from admission.documents.schema import Spec
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.field_paths import FieldPath
from admission.plugins.kit.openshift import BUILD_GROUP, GroupResource, ask_api
from admission.plugins.kit.updates import only_changes_ownership
from admission.rule import Violation
from admission.targets import Target
from admission.values import JsonObject, dig, dig_map

_API = f"{BUILD_GROUP}/v1"
_RESOURCES = ("builds", "buildconfigs")
_PLACE = "spec.strategy"
_STRATEGIES = {
    "Docker": "dockerStrategy",
    "Source": "sourceStrategy",
    "Custom": "customStrategy",
    "JenkinsPipeline": "jenkinsPipelineStrategy",
}


class Guarded(GroupResource):
    field: FieldPath = Field(description="The field that holds the strategy, such as `spec.strategy.name`.")
    subresources: dict[str, str] = Field(
        min_length=1,
        description='For each allowed value, the subresource that takes `create`. "" is the unset field.',
    )

    @property
    def target(self) -> Target:
        return Target(group=self.group, resource=self.resource)


class Config(Spec):
    resources: tuple[Guarded, ...] = Field((), description="Other kinds to guard.")


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    if review.route.group == BUILD_GROUP and review.route.resource in _RESOURCES:
        yield from _check_build(review, door)
    for guarded in config.resources:
        if guarded.target.accepts(review.route):
            yield from _check_field(guarded, review, door)


def _check_build(review: Review, door: Door) -> Iterator[Violation]:
    build = review.subject
    if review.route.kind == "BuildRequest":
        query = Get(_API, review.route.resource, review.namespace, review.name)
        if (build := ask_api(door, query, "")) is None:
            yield Violation(f"{review.name!r} is not among the {query.resource}", "metadata.name")
            return
    if not (names := list(_strategies(dig_map(build, "spec", "strategy")))):
        yield Violation("the build has no known strategy", _PLACE, f"use one of: {', '.join(_STRATEGIES)}")
    for name in names:
        yield from _demand(BUILD_GROUP, "builds", name, build, _PLACE, review, door)


def _strategies(strategy: JsonObject) -> Iterator[str]:
    for name, key in _STRATEGIES.items():
        if strategy.get(key) is not None or strategy.get("type") == name:
            optimized = name == "Docker" and dig(strategy, key, "imageOptimizationPolicy") not in (
                None,
                "None",
            )
            yield "optimizeddocker" if optimized else name.lower()


def _check_field(guarded: Guarded, review: Review, door: Door) -> Iterator[Violation]:
    value = dig(review.object, *guarded.field.split("."))
    text = "" if value is None else str(value).lower() if type(value) is bool else str(value)
    if subresource := guarded.subresources.get(text):
        group = review.route.group
        yield from _demand(
            group, review.route.resource, subresource, review.subject, guarded.field, review, door
        )
    else:
        fix = f"use one of: {', '.join(guarded.subresources)}"
        yield Violation(f"{text[:80]!r} is no known strategy", guarded.field, fix)


def _demand(
    group: str, resource: str, strategy: str, subject: JsonObject, place: str, review: Review, door: Door
) -> Iterator[Violation]:
    name = str(dig(subject, "metadata", "generateName") or dig(subject, "metadata", "name") or "")
    attributes = {"group": group, "resource": resource, "subresource": strategy, "name": name}
    if not may(review.user, door, "create", namespace=review.namespace, **attributes):
        cause = f"this strategy takes the right to create {resource}/{strategy}"
        yield Violation(cause, place, "use another, or ask for that right")


def _ignores(review: Review, config: Config) -> str | None:
    if (review.route.resource, review.route.subresource) == ("builds", "details"):
        return "a build's details hold no strategy"
    return "only owner references or finalizers change" if only_changes_ownership(review) else None


PLUGIN = Plugin(
    name="BuildByStrategy",
    summary="Makes each build strategy take a right of its own.",
    config=Config,
    targets=lambda config: [
        *(Target(group=BUILD_GROUP, resource=name, subresource="*") for name in _RESOURCES),
        *(guarded.target for guarded in config.resources),
    ],
    paths=lambda config: in_objects(
        "spec.strategy", "metadata.generateName", *(guarded.field for guarded in config.resources)
    ),
    ignores=_ignores,
    reads=lambda _: [ACCESS_REVIEWS, *(Read(_API, name) for name in _RESOURCES)],
    needs_user=True,
    background=False,
    validate=check,
)
