"""Sets up Jenkins in a namespace when its first pipeline Build or BuildConfig is created.

If the Service `serviceName` is missing, the objects of a Template are created there. Those that exist are
left alone. A template without that Service is an error. The config is the master config's
`jenkinsPipelineConfig`.

Differences from upstream:

- A worker creates the objects after the verdict, and never on a dry run. It uses Gatehouse's account, which
  needs the rights too. A failure there does not undo the build.
- The requester must be allowed to create each object, to `bind` the role of a RoleBinding and to `escalate`
  a Role.
- The template can be given in the config. Its kinds must be namespaced, and have their API groups.
- It may hold no Secret, and no parameter is generated, because the work is stored with the decision.
- With provisioning off, a missing Service gives a warning or, with `requireService`, a refusal.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from admission.base.errors import EvaluationError
from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.cluster.queries import Discover, Get, Read
from admission.kube.read_paths import ReadPaths
from admission.kube.review import Review
from admission.plugin import Advice, Afterwards, Plugin, Yielded
from admission.plugins.kit.openshift import BUILD_GROUP, KIND, ConfigFile, ask_api
from admission.plugins.kit.pods import CREATE, maps_at
from admission.plugins.kit.templates import process
from admission.rule import Violation
from admission.targets import Target
from admission.values import JsonObject, dig, format_path, with_value

_TEMPLATE_API = "template.openshift.io/v1"
_RBAC = "rbac.authorization.k8s.io"
_STRATEGY = ("spec", "strategy", "jenkinsPipelineStrategy")


class Config(ConfigFile):
    kind: Annotated[Literal["JenkinsPipelineConfig"] | None, KIND] = None
    auto_provision_enabled: bool = Field(True, description="Whether to create the template's objects.")
    template_namespace: str = Field("openshift", min_length=1, description="Where the Template is.")
    template_name: str = Field("jenkins-ephemeral", min_length=1, description="The Template's name.")
    service_name: str = Field("jenkins", min_length=1, description="The Service that shows Jenkins is there.")
    parameters: dict[str, str] = Field(default_factory=dict, description="Values of its parameters.")
    template: dict[str, Any] | None = Field(None, description="A Template, in place of the cluster's.")
    require_service: bool = Field(
        False, description="With provisioning off, refuse if the Service is missing."
    )


def provision(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    if door.ask(Get("v1", "services", review.namespace, config.service_name)) is not None:
        return
    if not config.auto_provision_enabled:
        cause = f"there is no Service {config.service_name!r} to run this pipeline"
        missing = Violation(cause, format_path(_STRATEGY), "set up Jenkins in this namespace")
        yield missing if config.require_service else Advice(str(missing))
        return
    creations = [_creation(one, review.namespace, door) for one in _objects(config, door)]
    if lacking := dict.fromkeys(right for one in creations for right in _lacking(one, review, door)):
        cause = f"setting up Jenkins takes the right to {', '.join(lacking)}"
        yield Violation(cause, format_path(_STRATEGY), "ask an administrator to set it up in this namespace")
    else:
        yield from map(Afterwards, creations)


def _objects(config: Config, door: Door) -> list[JsonObject]:
    template, fix = config.template, "give a `template` in the step's config"
    if template is None:
        query = Get(_TEMPLATE_API, "templates", config.template_namespace, config.template_name)
        if (template := ask_api(door, query, fix)) is None:
            raise EvaluationError(f"there is no Template {query.namespace}/{query.name}; create it, or {fix}")
    objects = process(template, config.parameters)
    if ("Service", config.service_name) not in ((o.get("kind"), dig(o, "metadata", "name")) for o in objects):
        raise EvaluationError(f"the template has no Service {config.service_name!r}; correct `serviceName`")
    return objects


def _creation(manifest: JsonObject, namespace: str, door: Door) -> JsonObject:
    api_version, kind = str(manifest.get("apiVersion")), str(manifest.get("kind"))
    if kind == "Secret":
        raise EvaluationError(
            "the template holds a Secret, which would be stored with the decision; remove it"
        )
    served = door.ask(Discover(api_version, kind))
    if not served or not served["namespaced"]:
        raise EvaluationError(f"the template's {kind} of {api_version} is no namespaced kind of this cluster")
    return {
        "kind": "create",
        "apiVersion": api_version,
        "resource": served["resource"],
        "namespace": namespace,
        "object": with_value(manifest, ("metadata", "namespace"), namespace),
    }


def _lacking(creation: JsonObject, review: Review, door: Door) -> Iterator[str]:
    """The apiserver's own guard against escalation will judge our account, and not the requester."""
    group, resource = creation["apiVersion"].rpartition("/")[0], creation["resource"]
    rights = [("create", resource, "")]
    if (group, resource) == (_RBAC, "rolebindings"):
        kind, name = (str(dig(creation, "object", "roleRef", key)) for key in ("kind", "name"))
        rights.append(("bind", "roles" if kind == "Role" else "clusterroles", name))
    elif (group, resource) == (_RBAC, "roles"):
        rights.append(("escalate", "roles", ""))
    for verb, what, name in rights:
        if not may(
            review.user, door, verb, group=group, resource=what, namespace=review.namespace, name=name
        ):
            yield f"{verb} {what} {name}".rstrip()


def _reads(config: Config) -> Iterator[Read]:
    yield Read("v1", "services")
    if not config.auto_provision_enabled:
        return
    yield ACCESS_REVIEWS
    if config.template is None:
        yield Read(_TEMPLATE_API, "templates", namespace=config.template_namespace)
        yield Read("*", "*", verb="create")
    for _, one in maps_at(config.template, "objects"):
        yield Read(str(one.get("apiVersion")), kind=str(one.get("kind")), verb="create")


PLUGIN = Plugin(
    name="openshift.io/JenkinsBootstrapper",
    summary="Sets up Jenkins for a namespace's first pipeline build.",
    config=Config,
    targets=lambda _: [
        Target(group=BUILD_GROUP, resource=name, operations=CREATE) for name in ("builds", "buildconfigs")
    ],
    paths=lambda _: ReadPaths(present=frozenset({("object", *_STRATEGY)})),
    ignores=lambda review, _: "it is no pipeline" if dig(review.object, *_STRATEGY) is None else None,
    reads=_reads,
    needs_user=True,
    background=False,
    validate=provision,
)
