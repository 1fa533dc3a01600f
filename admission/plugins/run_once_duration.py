"""Caps `activeDeadlineSeconds` of new Pods whose restart policy is `Never` or `OnFailure`.

A Pod keeps a shorter deadline of its own. The Namespace's annotation
`openshift.io/active-deadline-seconds-override` replaces the configured cap, even with a larger one; one that
is no whole number is the step's error. The cap bounds each of a Job's Pods, and not the Job, which may retry.

Unlike upstream, it also runs with no config, for the annotation alone.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Changed, Plugin
from admission.plugins.kit.lookups import namespace_setting
from admission.plugins.kit.openshift import KIND, ConfigFile
from admission.plugins.kit.paths import writing
from admission.plugins.kit.pods import NEW_PODS
from admission.values import dig, with_value

ANNOTATION = "openshift.io/active-deadline-seconds-override"
_PATH = ("spec", "activeDeadlineSeconds")


class Config(ConfigFile):
    kind: Annotated[Literal["RunOnceDurationConfig"] | None, KIND] = None
    active_deadline_seconds_override: int | None = Field(
        None, gt=0, lt=2**31, description="The cap, in seconds."
    )


def cap_deadline(review: Review, config: Config, door: Door) -> Iterator[Changed]:
    annotated = namespace_setting(review, door, ANNOTATION, _seconds)
    cap = config.active_deadline_seconds_override if annotated is None else annotated
    own = dig(review.object, *_PATH)
    if cap is not None and (type(own) is not int or own > cap):
        yield Changed(with_value(review.object, _PATH, cap))


def _seconds(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,18}", text):
        raise ValueError(f"{text[:80]!r} is not a whole number; give seconds, such as 3600")
    return int(text)


def _ignores(review: Review, config: Config) -> str | None:
    runs_once = dig(review.object, "spec", "restartPolicy") in ("Never", "OnFailure")
    return None if runs_once else "the pod is always restarted"


PLUGIN = Plugin(
    name="RunOnceDuration",
    summary="Caps how long a run-once Pod may be active.",
    config=Config,
    targets=lambda _: [NEW_PODS],
    paths=lambda _: in_objects("spec.restartPolicy") | writing(in_objects("spec.activeDeadlineSeconds")),
    ignores=_ignores,
    reads=lambda _: [NAMESPACES],
    background=False,
    mutate=cap_deadline,
)
