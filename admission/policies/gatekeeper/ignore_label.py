"""The label that takes a namespace out of Gatekeeper's policies, which only authorised users may set."""

from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.kube.read_paths import OBJECTS, ReadPaths
from admission.kube.review import Phase, Review
from admission.kube.selectors import labels_of
from admission.policies.gatekeeper.names import IGNORE_LABEL
from admission.policies.gatekeeper.requests import WEBHOOK, point_of
from admission.rule import PASS, Outcome, Program, Rule, Violation, failed
from admission.targets import Target
from admission.values import dig_list, format_path

_LABEL = ("metadata", "labels", IGNORE_LABEL)
_SUBRESOURCE = "gatekeeper-ignore"

LABEL_PATHS = ReadPaths(present=frozenset((root, *_LABEL) for root in OBJECTS))


def _adds_no_label(review: Review, door: Door) -> str | None:
    adds = IGNORE_LABEL in labels_of(review.object) and IGNORE_LABEL not in labels_of(review.old_object)
    return None if adds and point_of(review) is WEBHOOK else f"nobody adds the label {IGNORE_LABEL}"


def _guard(review: Review, door: Door) -> Outcome:
    # The apiserver lets that group do everything, and asks no authorizer.
    if "system:masters" in dig_list(review.user, "groups") or may(
        review.user, door, "update", resource="namespaces", subresource=_SUBRESOURCE, name=review.name
    ):
        return PASS
    cause = f"{review.username or 'this user'} may not set this label, which switches checks off"
    fix = f"remove it, or ask for the right to update namespaces/{_SUBRESOURCE}"
    return failed(Violation(cause, format_path(_LABEL), fix))


_RULE = Rule(
    "",
    Phase.VALIDATE,
    (Target(group="", resource="namespaces"),),
    _guard,
    _adds_no_label,
    message=f"Only authorised users may set the label {IGNORE_LABEL}.",
    paths=LABEL_PATHS | ReadPaths(frozenset(("userInfo", key) for key in ("username", "uid", "groups"))),
    reads=frozenset({ACCESS_REVIEWS}),
    needs_user=True,
    background=False,
)

GUARDS = {"check-ignore-label": Program((_RULE,))}
