"""Asks a backend whether a pod's images may run, with an ImageReview.

The backend gets the images, the namespace and the annotations whose key holds `.image-policy.k8s.io/`.
Each process keeps the last 1,024 answers. A dropped connection, 429, 500 or 504 is tried up to five times,
as far as the request's time allows.

Unlike upstream, a pod that `defaultAllow` lets in gets a warning and the audit annotation `failed-open`,
but no annotation of its own, which a validating webhook cannot set. See also
[Other webhooks as steps](webhooks.md).
"""

from dataclasses import replace
from functools import partial
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from admission.base.errors import LookupFailed, PolicyError
from admission.cluster.door import Door
from admission.documents.schema import Spec
from admission.kube.review import Phase, Review
from admission.plugin import ENVELOPE, Plugin
from admission.plugins.kit.paths import annotations, in_containers
from admission.plugins.kit.pods import EPHEMERAL_CONTAINERS, POD_WRITES, declared_containers, maps_at
from admission.plugins.outside_webhooks.fields import CaBundle, SecretName, UnreadFile, checked_url
from admission.plugins.outside_webhooks.kubeconfig import read_backend_files
from admission.plugins.outside_webhooks.queries import Endpoint, ImageReview, digest_of
from admission.rule import PASS, FailurePolicy, Outcome, Program, Rule, Status, Violation, failed
from admission.values import dig_map

TARGETS = (POD_WRITES, EPHEMERAL_CONTAINERS)
_NUMBERS = "0 means the default, and -1 none."


class Backend(Spec):
    url: Annotated[str, AfterValidator(lambda text: checked_url(text, ("https", "http")))] | None = Field(
        None, description="The backend's URL."
    )
    ca_bundle: CaBundle = Field("", description="Its CA, in PEM or base64. Without one, the system's roots.")
    secret: SecretName | None = Field(None, description="The Secret to call with, as `NAMESPACE/NAME`.")
    kube_config_file: UnreadFile | None = Field(
        None, description="Only for a local import, which turns it into `url` and `caBundle`."
    )
    allow_ttl: int = Field(
        300, ge=-1, le=1800, alias="allowTTL", description=f"Seconds to keep an approval. {_NUMBERS}"
    )
    deny_ttl: int = Field(30, ge=-1, le=1800, alias="denyTTL", description="The same, for a refusal.")
    retry_backoff: int = Field(
        500, ge=-1, le=300_000, description=f"Milliseconds before the first retry. {_NUMBERS}"
    )
    default_allow: bool = Field(False, description="Whether to admit the pod when the backend fails.")

    @model_validator(mode="after")
    def _can_be_called(self) -> Self:
        if self.url is None:
            raise ValueError("the backend is missing; give its url, or import a kubeConfigFile")
        if self.secret and not self.url.lower().startswith("https:"):
            raise ValueError("credentials are sent only over TLS; give an https url")
        return self

    def number(self, field: str) -> int:
        return int(max(0, getattr(self, field) or Backend.model_fields[field].default))


class Config(Spec):
    image_policy: Backend | None = Field(None, description="The backend, and how to treat its answers.")


def build(config: Config) -> Program:
    if (backend := config.image_policy) is None:
        warning = PolicyError("the step has no backend, so it does nothing", fix="give it an imagePolicy")
        return Program((), warnings=(warning,))
    endpoint = Endpoint(str(backend.url), backend.ca_bundle, backend.secret or "")
    rule = Rule(
        "",
        Phase.VALIDATE,
        TARGETS,
        partial(_check, backend, endpoint),
        message="The image policy backend did not allow the images.",
        paths=ENVELOPE | in_containers("image") | annotations("*"),
        hosts=frozenset({endpoint.place}),
        secrets=frozenset({endpoint.secret} - {""}),
        background=False,
        begin=lambda review, door: door.start(_question(backend, endpoint, review, door)),
    )
    return Program((rule,), FailurePolicy.IGNORE if backend.default_allow else FailurePolicy.FAIL)


def _check(backend: Backend, endpoint: Endpoint, review: Review, door: Door) -> Outcome:
    try:
        status = door.ask(_question(backend, endpoint, review, door))
    except LookupFailed as error:
        violation = Violation(f"failed calling the image policy backend: {error}")
        notes = {"failed-open": "true"} if backend.default_allow else None
        return Outcome(Status.ERROR, (violation,), audit_annotations=notes)
    cause = "the image policy backend denied one or more images"
    outcome = (
        PASS if status["allowed"] else failed(Violation(": ".join(filter(None, (cause, status["reason"])))))
    )
    return replace(outcome, audit_annotations=notes) if (notes := status["auditAnnotations"]) else outcome


def _question(backend: Backend, endpoint: Endpoint, review: Review, door: Door) -> ImageReview:
    pod = review.subject
    containers = (
        maps_at(pod, "spec", "ephemeralContainers") if review.route.subresource else declared_containers(pod)
    )
    annotations = dig_map(pod, "metadata", "annotations")
    spec = {
        "containers": [{"image": container.get("image")} for _, container in containers],
        "annotations": {key: annotations[key] for key in annotations if ".image-policy.k8s.io/" in key},
        "namespace": review.namespace,
    }
    return ImageReview(
        endpoint=endpoint,
        digest=digest_of(spec),
        waiter=id(door.facts),
        allow_ttl=backend.number("allow_ttl"),
        deny_ttl=backend.number("deny_ttl"),
        backoff=backend.number("retry_backoff") / 1000,
        spec={key: value for key, value in spec.items() if value},
    )


PLUGIN = Plugin(
    name="ImagePolicyWebhook",
    summary="Asks a backend whether a pod's images may run.",
    config=Config,
    targets=lambda _: TARGETS,
    builds={Phase.VALIDATE: build},
    read_files=read_backend_files,
)
