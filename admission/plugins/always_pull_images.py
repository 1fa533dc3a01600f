"""Sets the pull policy of every container and image volume to `Always`, and refuses any other.

A Pod then needs its own credentials for a private image, even if the node has it already. An update that
brings no new image is left alone.

Differences from upstream:

- Ephemeral containers are covered as they are added.
- A pull policy cannot change, so a new image in an older Pod with another policy is refused with an
  explanation. Upstream changes the policy, and the update then fails as invalid.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.kube.workloads import containers
from admission.plugin import Changed, Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.paths import in_containers, writing
from admission.plugins.kit.pods import EPHEMERAL_CONTAINERS, POD_WRITES, added_containers, maps_at
from admission.rule import Violation
from admission.values import Json, JsonObject, Path, format_path, with_value


def set_policies(review: Review, config: NoConfig, door: Door) -> Iterator[Changed]:
    pod, paths = review.subject, list(_other_policies(review))
    if _is_plain_update(review):
        if not _has_new_image(review):
            return
        # A manifest that is applied again takes back what was set when the pod was made.
        before = set(_other_policies(review.replace(object=review.old_object)))
        paths = [path for path in paths if path not in before]
    for path in paths:
        pod = with_value(pod, path, "Always")
    yield Changed(pod)


def check(review: Review, config: NoConfig, door: Door) -> Iterator[Violation]:
    fix = "set it to Always"
    if _is_plain_update(review):
        if not _has_new_image(review):
            return
        fix = "it cannot change, so replace the pod to use a new image"
    for path in _other_policies(review):
        yield Violation("the pull policy is not Always", format_path(path), fix)


def _is_plain_update(review: Review) -> bool:
    return review.operation == "UPDATE" and not review.route.subresource


def _other_policies(review: Review) -> Iterator[Path]:
    pod, adding = review.subject, bool(review.route.subresource)
    for path, container in added_containers(review) if adding else containers(pod):
        if container.get("imagePullPolicy") != "Always":
            yield *path, "imagePullPolicy"
    for path, volume in () if adding else maps_at(pod, "spec", "volumes"):
        if type(volume.get("image")) is dict and volume["image"].get("pullPolicy") != "Always":
            yield *path, "image", "pullPolicy"


def _has_new_image(review: Review) -> bool:
    return not _images(review.subject) <= _images(review.old_object or {})


def _images(pod: JsonObject) -> set[Json]:
    return {container.get("image") for _, container in containers(pod)}


_POLICIES = in_containers("imagePullPolicy") | in_objects("spec.volumes[].image")
_PATHS = in_containers("name", "image") | _POLICIES | writing(_POLICIES)

PLUGIN = Plugin(
    name="AlwaysPullImages",
    summary="Makes every container pull its image.",
    config=NoConfig,
    targets=lambda _: [POD_WRITES, EPHEMERAL_CONTAINERS],
    paths=lambda _: _PATHS,
    mutate=set_policies,
    validate=check,
    reinvoke=True,
)
