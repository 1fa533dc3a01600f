"""Holds pods to the Pod Security Standards, as Kubernetes' own PodSecurity plugin does.

A Namespace's labels `pod-security.kubernetes.io/MODE` and `pod-security.kubernetes.io/MODE-version`
override the defaults. The config is a PodSecurityConfiguration, with or without `apiVersion` and `kind`.

| Request | What happens |
|---|---|
| A new Pod, or a new image, container or AppArmor annotation in one | Refused if it breaks `enforce` |
| The same, or a controller's template | A warning for `warn`; an audit annotation for `audit` |
| A Namespace with a bad level or version | Refused, unless it had the same mistakes before |
| A Namespace that tightens `enforce` | Allowed, with warnings about its existing pods |

`latest` means the rules of v1.37, whatever the cluster's version.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from admission.base.errors import Abort, EvaluationError
from admission.base.wording import count
from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES, ListObjects, Read
from admission.documents.schema import Spec
from admission.kube.pod_security import Level, evaluate, parse_version
from admission.kube.pod_security.read_paths import POD_SECURITY_READS
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.kube.workloads import TEMPLATE_PATHS, containers
from admission.plugin import USER, Advice, AuditNote, Plugin, RefusalStatus, Yielded
from admission.plugins.kit.paths import in_templates, labels
from admission.plugins.kit.security_labels import MODES, PREFIX, Standard, Standards, read_labels
from admission.rule import Violation
from admission.targets import Target
from admission.values import Json, JsonObject, dig, dig_map, format_path

MAX_EXISTING_PODS = 3000
LIST_SECONDS = 1.0
_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"


def _version(text: str) -> str:
    parse_version(text)
    return text


Version = Annotated[
    str, AfterValidator(_version), Field(description="`latest`, or a version such as `v1.34`.")
]


class Defaults(Spec):
    enforce: Level = Field("privileged", description="Pods that break this level are refused.")
    enforce_version: Version = Field("latest", alias="enforce-version")
    audit: Level = Field("privileged", description="Breaking this level adds an audit annotation.")
    audit_version: Version = Field("latest", alias="audit-version")
    warn: Level = Field("privileged", description="Breaking this level gives a warning.")
    warn_version: Version = Field("latest", alias="warn-version")

    @cached_property
    def by_mode(self) -> dict[str, Standard]:
        return {mode: Standard(getattr(self, mode), getattr(self, f"{mode}_version")) for mode in MODES}


class Exemptions(Spec):
    usernames: tuple[str, ...] = Field((), description="Users whose pods and controllers are not checked.")
    namespaces: tuple[str, ...] = Field((), description="Namespaces whose pods are not checked.")
    runtime_classes: tuple[str, ...] = Field((), description="Runtime classes whose pods are not checked.")


class Config(Spec):
    api_version: (
        Literal["pod-security.admission.config.k8s.io/v1", "pod-security.admission.config.k8s.io/v1beta1"]
        | None
    ) = Field(None, description="Accepted so that the apiserver's file can be pasted in.")
    kind: Literal["PodSecurityConfiguration"] | None = Field(None, description="As for `apiVersion`.")
    defaults: Defaults = Field(
        default_factory=Defaults.model_construct, description="For Namespaces without labels."
    )
    exemptions: Exemptions = Field(default_factory=Exemptions.model_construct, description="Matched exactly.")


def check(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    if review.route.is_namespace:
        yield from _check_namespace(review, config, door)
    elif review.namespace in config.exemptions.namespaces:
        yield AuditNote("exempt", "namespace")
    elif review.username in config.exemptions.usernames:
        yield AuditNote("exempt", "user")
    elif review.route.resource != "pods":
        yield from _check_controller(review, config, door)
    elif review.operation == "CREATE" or _running(review.object) != _running(review.old_object):
        yield from _check_pod(
            review.subject, (), _standards(door.namespace(review.namespace), config), config
        )


def _check_controller(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    path = TEMPLATE_PATHS[review.route.group, review.route.kind]
    try:
        namespace = door.namespace(review.namespace)
    except (EvaluationError, Abort) as error:
        yield AuditNote("error", str(error))
        return
    if template := dig_map(review.object, *path):
        yield from _check_pod(template, path, _standards(namespace, config), config)


def _check_pod(
    pod: JsonObject, path: tuple[str, ...], standards: Standards, config: Config
) -> Iterator[Yielded]:
    """`path` is a template's place in its controller. Only a Pod itself is refused."""
    enforce, audit, warn, mistakes = standards
    if mistakes:
        yield AuditNote("error", f"the namespace has bad labels: {'; '.join(map(str, mistakes))}")
    if _has_exempt_runtime(pod, config):
        yield AuditNote("exempt", "runtimeClass")
        return
    used = {audit, warn} if path else {enforce, audit, warn}
    found = {standard: _violations(pod, path, standard) for standard in used}
    if found[audit]:
        yield AuditNote("audit-violations", "; ".join(map(str, found[audit])))
    if not path:
        yield AuditNote("enforce-policy", str(enforce))
        yield from found[enforce]
    if path or not found[enforce]:
        yield from (Advice(str(violation)) for violation in found[warn])


def _violations(pod: JsonObject, path: tuple[str, ...], standard: Standard) -> list[Violation]:
    if standard.level == "privileged":
        return []
    return [
        Violation(
            f'under PodSecurity "{standard}", {breach.cause}', format_path((*path, *breach.path)), breach.fix
        )
        for breach in evaluate(pod, standard.level, parse_version(standard.version))
    ]


def _check_namespace(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    new, old = _standards(review.object, config), _standards(review.old_object, config)
    if new.mistakes and new.mistakes != old.mistakes:
        yield from new.mistakes
        yield RefusalStatus(422, "Invalid")
        return
    tightened = new.enforce.level != "privileged" and (
        new.enforce.stricter_than(old.enforce) or new.enforce.version != old.enforce.version
    )
    if review.name in config.exemptions.namespaces:
        if new != old and any(standard.level != "privileged" for standard in new[:3]):
            yield Advice(
                f"the namespace {review.name!r} is exempt from PodSecurity, so its labels have no effect"
            )
    elif tightened and review.operation == "UPDATE":
        yield from _check_existing_pods(review.name, new.enforce, config, door)


def _check_existing_pods(namespace: str, standard: Standard, config: Config, door: Door) -> Iterator[Advice]:
    try:
        pods = door.narrowed("", LIST_SECONDS).ask(ListObjects("v1", "pods", namespace))
    except (EvaluationError, Abort) as error:
        yield Advice(f'existing pods were not checked against PodSecurity "{standard}": {error}')
        return
    pods = [pod for pod in pods or () if not _has_exempt_runtime(pod, config)]
    if len(pods) > MAX_EXISTING_PODS:
        yield Advice(f"only {MAX_EXISTING_PODS:,} of {len(pods):,} existing pods were checked")
    names = defaultdict(list)
    for pod in pods[:MAX_EXISTING_PODS]:
        if breaches := evaluate(pod, standard.level, parse_version(standard.version)):
            controls = ", ".join(dict.fromkeys(breach.control for breach in breaches))
            names[controls].append(str(dig(pod, "metadata", "name")))
    if names:
        yield Advice(f'existing pods in the namespace {namespace!r} violate PodSecurity "{standard}"')
    for controls, alike in sorted(names.items()):
        others = f" (and {count(len(alike) - 1, 'other pod')})" if alike[1:] else ""
        yield Advice(f"{min(alike)}{others}: {controls}")


def _standards(namespace: Json, config: Config) -> Standards:
    return read_labels(dig_map(namespace, "metadata", "labels"), config.defaults.by_mode)


def _has_exempt_runtime(pod: JsonObject, config: Config) -> bool:
    return dig(pod, "spec", "runtimeClassName") in config.exemptions.runtime_classes


def _running(pod: JsonObject | None) -> list[Json]:
    annotations = dig_map(pod, "metadata", "annotations")
    # An update cannot change these, but a binding can.
    profiles = sorted(pair for pair in annotations.items() if pair[0].startswith(_APP_ARMOR))
    return [*profiles, *((path, container.get("image")) for path, container in containers(pod or {}))]


# Of a pod's subresources, only `ephemeralcontainers` can add a container or change an image.
_TARGETS = (
    *(Target(group=group, resource=f"{kind.lower()}s") for group, kind in TEMPLATE_PATHS),
    Target(group="", resource="pods", subresource="ephemeralcontainers"),
    Target(group="", resource="namespaces"),
)

_OF_PODS = in_objects(*POD_SECURITY_READS, "spec.runtimeClassName")
_PATHS = USER | in_templates(_OF_PODS, *TEMPLATE_PATHS.values()) | labels(f"{PREFIX}*")

PLUGIN = Plugin(
    name="PodSecurity",
    summary="Holds pods to the Pod Security Standards.",
    config=Config,
    targets=lambda _: _TARGETS,
    paths=lambda _: _PATHS,
    reads=lambda _: [NAMESPACES, Read("v1", "pods", verb="list")],
    validate=check,
)
