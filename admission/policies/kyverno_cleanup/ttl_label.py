"""The label by which an object asks to be deleted: after an age, or at a time."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import get_args

from admission.base.duration import HOUR, MAX_DURATION, MICROSECOND, MINUTE, SECOND, try_duration
from admission.cluster.door import Door
from admission.documents.identity import Identity
from admission.engine.chain import Strictness
from admission.engine.step import Step
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.kube.selectors import labels_of
from admission.policies.kyverno.descriptor import GROUP
from admission.policies.kyverno_cleanup.policy import Propagation, deleting_rule, whole_objects
from admission.rule import Deleting, Outcome, Program, Violation, failed
from admission.targets import Target
from admission.values import JsonObject, dig

LABEL = "cleanup.kyverno.io/ttl"
PROPAGATION = "cleanup.kyverno.io/propagation-policy"
EVERY = timedelta(seconds=15)

_TERM = re.compile(r"([0-9]+)([a-z]+)")
_UNITS = {
    name: size
    for size, names in {
        SECOND: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hour hours",
        24 * HOUR: "d day days",
        7 * 24 * HOUR: "w wk week weeks",
    }.items()
    for name in names.split()
}
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{6}Z)?")
_UNREADABLE = Violation(
    f"the label {LABEL} is neither an age nor a time", fix="write 90m, 7d, 2030-01-31 or 2030-01-31T120000Z"
)


def expiry_step(kinds: Iterable[str]) -> Step:
    """For these kinds, each written KIND[.GROUP]."""
    named = (text.partition(".") for text in kinds)
    targets = [whole_objects(Target(group or "*", kind=kind), "", ()) for kind, _, group in named]
    deleting = Deleting(lambda after: after + EVERY, f"every {EVERY.seconds} s", _propagation, LABEL)
    rule = deleting_rule(deleting, targets, _unlabelled, _unexpired, in_objects("metadata"))

    def evaluate(review: Review, door: Door) -> Outcome:
        return rule.evaluate(review, door) if expires_at(review.subject) else failed(_UNREADABLE)

    program = Program((replace(rule, evaluate=evaluate),))
    return Step(LABEL, program, Strictness(), Identity(GROUP, "Label", "", LABEL))


def expires_at(obj: JsonObject) -> datetime | None:
    """None if the label cannot be read."""
    text = str(labels_of(obj).get(LABEL)).upper()
    with suppress(ValueError):
        if found := _TIME.fullmatch(text):
            return datetime.strptime(text, "%Y-%m-%dT%H%M%SZ" if found[1] else "%Y-%m-%d").replace(tzinfo=UTC)
        if (age := _age(text.lower())) is not None:
            created = datetime.fromisoformat(str(dig(obj, "metadata", "creationTimestamp")))
            return created + timedelta(microseconds=age // MICROSECOND)
    return None


def _age(text: str) -> int | None:
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text) or not all(unit in _UNITS for _, unit in terms):
        return try_duration(text)
    return min(MAX_DURATION, sum(int(number) * _UNITS[unit] for number, unit in terms))


def _unlabelled(review: Review, _door: Door) -> str | None:
    return None if LABEL in labels_of(review.subject) else f"it has no label {LABEL}"


def _unexpired(review: Review, door: Door) -> str | None:
    end = expires_at(review.subject)
    return None if end and end <= door.now() else "its time has not come"


def _propagation(obj: JsonObject) -> str:
    written = dig(obj, "metadata", "annotations", PROPAGATION)
    return str(written) if written in get_args(Propagation) else ""
