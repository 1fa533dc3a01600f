"""Allows and refuses images by their registry or metadata, and can pin tags to digests.

A rule matches an image that meets all its conditions. Any matching `reject` rule refuses it, with 422. If a
resource has rules that allow, one of them must match, even if all were skipped. The Namespace's annotation
`alpha.image.policy.openshift.io/ignore-rules` lists rules to skip, with commas and no spaces between. An
update is judged for its new images only, unless `alpha.image.policy.openshift.io/resolve-names` changes.

```yaml
executionRules:
  - name: own-registry
    matchRegistries: [registry.example.com]
```

Differences from upstream:

- `nginx` is in `docker.io`. Ephemeral containers, and objects that a controller owns, are checked too.
- An image is resolved from `images`, or else from its registry, and only if the verdict needs it. Image
  streams are not read: a build's reference to one is in the integrated registry, and unresolved.
- A registry supplies annotations and Docker labels, both of which the image's author writes.
  `matchImageLabels` reads `images` or, if that is empty, OpenShift's Image objects, which no CRD can hold.
- An image that its registry lacks is unresolved, and meets no condition on metadata. A registry that gives
  no answer is the step's error, except for `skipOnResolutionFailure` and `AttemptRewrite`, which warn.
- Pinning keeps the tag. It leaves alone a workload that a controller owns, which would be made again
  without end if it differed from its owner's template.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from admission.base.errors import LookupFailed
from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES, Get, Read
from admission.images.checking import each_judged, registries_of, with_pod_secrets
from admission.images.queries import ImageData, RegistryAccess
from admission.images.reference import Reference, parse_reference
from admission.kube.old_places import Counterparts
from admission.kube.ownership import controller_of
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.kube.selectors import labels_of
from admission.kube.workloads import containers
from admission.plugin import Advice, Changed, Plugin, Yielded
from admission.plugins.kit.image_rules import (
    GROUP_OF,
    ExecutionRule,
    KnownImage,
    Metadata,
    Registry,
    Resolution,
    ResolutionRule,
    registry_name,
    tag_key,
)
from admission.plugins.kit.lookups import namespace_setting
from admission.plugins.kit.openshift import INVALID, KIND, ConfigFile, ask_api
from admission.plugins.kit.paths import IMAGES, annotations, in_containers, in_templates, writing
from admission.plugins.kit.pod_makers import POD_PATHS
from admission.plugins.kit.pods import EPHEMERAL_CONTAINERS, maps_at
from admission.rule import Violation
from admission.targets import Target
from admission.values import Json, JsonObject, Path, dig, dig_map, format_path, with_value

IGNORE_RULES = "alpha.image.policy.openshift.io/ignore-rules"
RESOLVE_NAMES = "alpha.image.policy.openshift.io/resolve-names"
_IMAGE_OBJECTS = Read("image.openshift.io/v1", "images")


class Config(ConfigFile):
    kind: Annotated[Literal["ImagePolicyConfig"] | None, KIND] = None
    resolve_images: Resolution = Field(
        "Attempt", description="`Required` refuses an unresolved image, and `Rewrite` pins its digest."
    )
    resolution_rules: tuple[ResolutionRule, ...] | None = Field(
        None, description="The resources to resolve. By default, pods, workloads and builds."
    )
    execution_rules: tuple[ExecutionRule, ...] = Field((), description="What is allowed and refused.")
    integrated_registries: tuple[Registry, ...] = Field(
        ("image-registry.openshift-image-registry.svc:5000", "docker-registry.default.svc:5000"),
        description="The cluster's own registries.",
    )
    images: tuple[KnownImage, ...] = Field((), description="Images that are resolved without a registry.")

    @model_validator(mode="after")
    def _rules_can_work(self) -> Self:
        names = [rule.name for rule in self.execution_rules]
        for rule in self.execution_rules:
            if names.count(rule.name) > 1:
                raise ValueError(f"two execution rules are named {rule.name!r}; rename one")
            if rule.needs_metadata and self.resolve_images == "DoNotAttempt":
                raise ValueError(f"the rule {rule.name!r} needs resolved images; change resolveImages")
        return self

    @cached_property
    def plans(self) -> dict[str, "_Plan"]:
        """For each resource in which there is something to do."""
        plans = {name: self._plan(name) for name in GROUP_OF}
        return {
            name: plan for name, plan in plans.items() if plan and (plan.rules or plan.required or plan.pins)
        }

    @cached_property
    def known(self) -> dict[str, Metadata]:
        """By digest and by tag."""
        pairs = [(parse_reference(one.image), one.metadata) for one in self.images]
        return {key: metadata for image, metadata in pairs for key in (image.digest, tag_key(image))}

    @property
    def reads_image_objects(self) -> bool:
        return not self.images and any(rule.match_image_labels for rule in self.execution_rules)

    def _plan(self, resource: str) -> "_Plan | None":
        rules = [rule for rule in self.execution_rules if resource in rule.resources]
        covering = [one for one in self.resolution_rules or () if resource in one.target_resource.names]
        if not (rules or covering or self.resolution_rules is None):
            return None
        own = [one.policy or self.resolve_images for one in covering] or [self.resolve_images]
        every = [*own, self.resolve_images]
        return _Plan(
            rules,
            resolves=any(policy != "DoNotAttempt" for policy in every),
            required=any(policy.startswith("Required") for policy in every),
            pins=any(policy.endswith("Rewrite") for policy in own),
        )


class _Plan(NamedTuple):
    rules: list[ExecutionRule]
    resolves: bool
    required: bool
    pins: bool


class _Image:
    """One image field. It is resolved on first use; a build's image stream has no `reference`."""

    def __init__(self, reference: Reference | None, review: Review, config: Config, door: Door) -> None:
        self.reference, self._review, self._config, self._door = reference, review, config, door

    @cached_property
    def resolved(self) -> Metadata | LookupFailed | None:
        image, config = self.reference, self._config
        if image is None or not config.plans[self._review.route.resource].resolves:
            return None
        if known := config.known.get(image.digest or tag_key(image)):
            return known
        try:
            data = self._door.ask(ImageData(str(image), with_pod_secrets(RegistryAccess(), self._review)))
        except LookupFailed as error:
            return error
        if not data:
            return None
        digest = image.digest or str(data.get("resolvedImage")).partition("@")[2]
        annotations = dig_map(data, "imageIndex", "annotations") | dig_map(data, "manifest", "annotations")
        return config.known.get(digest) or Metadata(
            digest, self._labels(digest), annotations, dig_map(data, "configData", "config", "Labels")
        )

    def metadata(self) -> Metadata | None:
        if isinstance(self.resolved, LookupFailed):
            raise LookupFailed(f"the image {self.reference} cannot be resolved: {self.resolved}")
        return self.resolved

    def matches(self, rule: ExecutionRule) -> bool:
        registry = registry_name(self.reference.registry) if self.reference else ""
        is_integrated = not self.reference or registry in self._config.integrated_registries
        fits = rule.fits_registry(registry, is_integrated) and (
            not rule.needs_metadata or rule.fits_metadata(self.metadata())
        )
        return fits != rule.invert_match

    def _labels(self, digest: str) -> JsonObject:
        if not self._config.reads_image_objects:
            return {}
        query = Get(_IMAGE_OBJECTS.api_version, _IMAGE_OBJECTS.resource, "", digest)
        return labels_of(ask_api(self._door, query, "on a cluster without that API, list them in `images`"))


def pin_digests(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    if not config.plans[review.route.resource].pins or _must_stay(review):
        return
    changed = review.subject
    for path, text in _judged(review):
        try:
            reference = None if text is None else parse_reference(text)
        except ValueError:
            continue  # the validating phase refuses it
        if reference is None or reference.digest:
            continue
        resolved = _Image(reference, review, config, door).resolved
        if isinstance(resolved, Metadata) and resolved.digest:
            changed = with_value(changed, path, f"{reference}@{resolved.digest}")
        else:
            yield Advice(f"the image {reference} is not pinned: {resolved or 'its registry lacks it'}")
    yield Changed(changed)


def _must_stay(review: Review) -> bool:
    resource = review.route.resource
    if review.operation == "UPDATE" and resource in ("jobs", "builds"):
        return True  # their specs are immutable
    return resource != "pods" and bool(controller_of(review.object))


def check(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    plan = config.plans[review.route.resource]

    def judge(field: tuple[Path, str | None]) -> Iterator[Yielded]:
        path, text = field
        try:
            image = _Image(None if text is None else parse_reference(text), review, config, door)
        except ValueError as error:
            yield Violation(str(error), format_path(path))
            yield INVALID
            return
        rules = _in_force(plan.rules, review, door)
        if any(rule.skip_on_resolution_failure for rule in rules) and not isinstance(
            image.resolved, Metadata
        ):
            rules = [rule for rule in rules if not rule.skip_on_resolution_failure]
            if image.resolved:
                yield Advice(f"rules were skipped for the image {image.reference}: {image.resolved}")
        if cause := _obstacle(image, rules, plan):
            what = f"the image {image.reference}" if image.reference else "the image stream"
            yield Violation(f"{what} {cause}", format_path(path), "use another image")
            yield INVALID

    return each_judged(_judged(review), judge)


def _in_force(rules: list[ExecutionRule], review: Review, door: Door) -> list[ExecutionRule]:
    if all(rule.ignore_namespace_override for rule in rules):
        return rules
    ignored = (namespace_setting(review, door, IGNORE_RULES, str) or "").split(",")
    return [rule for rule in rules if rule.ignore_namespace_override or rule.name not in ignored]


def _obstacle(image: _Image, rules: list[ExecutionRule], plan: _Plan) -> str | None:
    """What needs no registry comes first, so that a registry's failure cannot hide it."""
    rules = sorted(rules, key=lambda rule: rule.needs_metadata)
    if rejecting := next((rule for rule in rules if rule.reject and image.matches(rule)), None):
        return f"is refused by the rule {rejecting.name!r}"
    allowing = [rule.name for rule in plan.rules if not rule.reject]
    if allowing and not any(not rule.reject and image.matches(rule) for rule in rules):
        return f"matches none of the rules that allow images ({', '.join(allowing)})"
    if plan.required and image.metadata() is None:
        return "cannot be resolved, and the policy requires that"
    return None


def _judged(review: Review) -> Iterator[tuple[Path, str | None]]:
    root = POD_PATHS.get((review.route.group, review.route.resource))
    old = review.old_object
    if _resolve_names(old, root) != _resolve_names(review.object, root):
        old = None
    known, counterparts = dict(_image_fields(old, root)), Counterparts(old, review.object)
    for path, written in _image_fields(review.object, root):
        # An image that one container had is new in another.
        if (before := counterparts.old_path(path)) not in known or known[before] != written:
            yield path, None if type(written) is dict else str(written or "")


def _resolve_names(subject: Json, root: tuple[str, ...] | None) -> list[Json]:
    return [dig(subject, *at, "metadata", "annotations", RESOLVE_NAMES) for at in ((), root or ())]


def _image_fields(subject: Json, root: tuple[str, ...] | None) -> Iterator[tuple[Path, Json]]:
    """An image's text or, in a build, a reference to an image stream."""
    if root is not None:
        for path, container in containers(dig_map(subject, *root)):
            yield (*root, *path, "image"), container.get("image")
        return
    strategies = [
        (("spec", "strategy", key), one) for key, one in dig_map(subject, "spec", "strategy").items()
    ]
    for at, holder in (*strategies, *maps_at(subject, "spec", "source", "images")):
        if source := dig_map(holder, "from"):
            yield (*at, "from", "name"), source.get("name") if source.get("kind") == "DockerImage" else source


def _targets(config: Config) -> Iterator[Target]:
    yield from (Target(group=GROUP_OF[name], resource=name) for name in config.plans)
    if "pods" in config.plans:
        yield EPHEMERAL_CONTAINERS


def _hosts(config: Config) -> set[str]:
    resolves = any(
        plan.required
        or plan.pins
        or any(r.needs_metadata or r.skip_on_resolution_failure for r in plan.rules)
        for plan in config.plans.values()
        if plan.resolves
    )
    return registries_of(["*"] if resolves else [])


_OF_PODS = IMAGES | in_containers("name") | annotations(RESOLVE_NAMES) | writing(in_containers("image"))
_OF_BUILDS = in_objects("spec.strategy.*.from", "spec.source.images[].from")
_PATHS = (
    in_templates(_OF_PODS, *POD_PATHS.values())
    | _OF_BUILDS
    | writing(_OF_BUILDS)
    | in_objects("metadata.ownerReferences")
)

PLUGIN = Plugin(
    name="openshift.io/ImagePolicy",
    summary="Allows and refuses images by registry or metadata, and pins their digests.",
    config=Config,
    targets=_targets,
    paths=lambda _: _PATHS,
    reads=lambda config: [NAMESPACES, *([_IMAGE_OBJECTS] if config.reads_image_objects else [])],
    hosts=_hosts,
    mutate=pin_digests,
    validate=check,
)
