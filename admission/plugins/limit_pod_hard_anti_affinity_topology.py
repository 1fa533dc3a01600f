"""Refuses required pod anti-affinity over any topology but `kubernetes.io/hostname`.

One such Pod could keep others out of a whole zone. Preferred terms, affinity and topology spread are not
checked.

Unlike upstream, an update is not refused for a term that the Pod already had.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.pods import POD_WRITES, maps_at
from admission.rule import Violation
from admission.values import dig_list, format_path

_HOSTNAME = "kubernetes.io/hostname"
_TERMS = ("spec", "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


def check(review: Review, config: NoConfig, door: Door) -> Iterator[Violation]:
    before = dig_list(review.old_object, *_TERMS)
    for path, term in maps_at(review.object, *_TERMS):
        if term.get("topologyKey") != _HOSTNAME and term not in before:
            yield Violation(
                "required anti-affinity may only keep pods off one node",
                format_path((*path, "topologyKey")),
                f"use {_HOSTNAME}, or make the term a preferred one",
            )


PLUGIN = Plugin(
    name="LimitPodHardAntiAffinityTopology",
    summary="Limits required pod anti-affinity to single nodes.",
    config=NoConfig,
    targets=lambda _: [POD_WRITES],
    paths=lambda _: in_objects(".".join(_TERMS)),
    validate=check,
)
