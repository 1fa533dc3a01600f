"""Put marks on an object into which a rule has written something that may come from a Secret, or
from another masked value.

Only what is really stored gets them, so the engine's results, and with them `test` and `apply`, have none.
"""

from itertools import islice, takewhile

from admission.engine.decision import Decision
from admission.engine.marks import (
    LABELS_MARK,
    MARK,
    MAX_MARKS,
    has_labels_mark,
    has_marks,
    holders,
    marked_paths,
    marks_for,
    marks_of,
    parts_for,
)
from admission.engine.release import Release
from admission.kube.patch import derive_patch
from admission.kube.read_paths import ANY, OBJECTS, Pattern
from admission.kube.review import Review
from admission.rule import Mode, Status
from admission.spool.exposure import Written, as_places, can_reveal, paths_at, shortened, writes_of
from admission.spool.masking import SECRET_KINDS, Masks, secret_places
from admission.spool.repeats import may_repeat, repeats
from admission.values import Json, JsonObject, Path, dig, dig_list, dig_map, with_value

MARKS_A_HOLDER = 8


def mark_copies(decision: Decision, masks: Masks, release: Release) -> None:
    """Adds the marks to the patch of a mutating call."""
    review, obj = decision.review, decision.object
    if not obj or decision.denials or not (decision.patch or review.old_object):
        return
    is_secret = review.route.kind.lower() in SECRET_KINDS
    has_met_one = (
        is_secret or decision.facts.secret_reads or has_marks(review.object) or has_marks(review.old_object)
    )
    if not (has_met_one or any(result.patch and may_repeat(result, masks) for result in decision.results)):
        return
    # The options of `exec` and the like have no metadata, and are not stored.
    if "metadata" not in obj:
        return
    copies = _copies(decision, masks, release)
    if not (copies or has_met_one):
        return
    marked = with_marks(_with_marks_of(review.object, obj), review.old_object, copies)
    if marked is not obj:
        decision.object, decision.patch, decision.marked = marked, derive_patch(review.object, marked), True


def places_from_secrets(review: Review) -> frozenset[Pattern]:
    """Where the request holds a Secret's values, or copies of them."""
    paths: list[Path] = list(secret_places(review.route.kind))
    for field in OBJECTS:
        for at, holder in holders(review.request.get(field)):
            paths += [(field, *at, *path) for path in marked_paths(holder)]
    return as_places(paths)


def with_marks(obj: JsonObject, old: JsonObject | None, copies: list[Written]) -> JsonObject:
    """On the object and on each template in it. `old` is the stored one that it replaces."""
    old_holders, whole = dict(holders(old)), obj
    copies = [copy for copy in copies if not _is_masked_anyway(obj, copy)]
    for at, holder in holders(whole):
        before = old_holders.get(at)
        if at and _must_stay(whole, at, holder, before, is_update=old is not None):
            marks = marks_of(before)
        else:
            inside = (copy.plain_part(len(at)) for copy in copies if copy.path[: len(at)] == at)
            pointers = shortened({parts_for(holder, path) for path in inside}, MARKS_A_HOLDER, least_parts=1)
            marks = _still_true(before, holder) | marks_for(pointers)
        obj = _added(obj, at, holder, marks)
    return _with_labels_mark(obj) if obj.get("kind") == "Service" else obj


def _with_labels_mark(service: JsonObject) -> JsonObject:
    if has_labels_mark(service) or not dig_map(service, "metadata", "labels"):
        return service
    if not any(path[:2] == ("metadata", "labels")[: len(path)] for path in marked_paths(service)):
        return service
    marked: JsonObject = with_value(service, ("metadata", "labels", LABELS_MARK), "")
    return marked


def _with_marks_of(sent: Json, obj: JsonObject) -> JsonObject:
    """A rule that removes unknown annotations would make a ReplicaSet differ from its Deployment."""
    sent_holders = dict(holders(sent))
    for at, holder in holders(obj):
        obj = _added(obj, at, holder, marks_of(sent_holders.get(at)))
    return obj


def _added(obj: JsonObject, at: Path, holder: JsonObject, marks: dict[str, str]) -> JsonObject:
    if marks.items() <= marks_of(holder).items() or not _takes_annotations(holder):
        return obj
    marked: JsonObject = with_value(
        obj, (*at, "metadata", "annotations"), dig_map(holder, "metadata", "annotations") | marks
    )
    return marked


def _copies(decision: Decision, masks: Masks, release: Release) -> list[Written]:
    before, copies = decision.review.object, []
    places = places_from_secrets(decision.review)
    for result in decision.results:
        if result.patch and result.mode is Mode.ENFORCE and result.status is Status.PASS:
            after = result.outcome.object or {}
            if result.read_secret or can_reveal(result.rule.paths, places):
                new = writes_of(result.patch, before, result.rule.paths, places)
            else:
                new = (
                    repeats(decision, result, before, after, masks, release)
                    if may_repeat(result, masks)
                    else []
                )
            copies += new
            places |= as_places(("object", *copy.plain_part()) for copy in new)
            before = after
    return copies + _earlier_copies(decision)


def _earlier_copies(decision: Decision) -> list[Written]:
    """In an object that is older than marks, a rule finds its value in place and changes nothing."""
    old = decision.review.old_object
    if not (old and decision.facts.secret_reads):
        return []
    innermost_first = sorted(holders(old), key=lambda pair: -len(pair[0]))

    def is_unmarked(place: Pattern) -> bool:
        return not marks_of(next(holder for at, holder in innermost_first if place[: len(at)] == at))

    readers = (one for one in decision.results if one.read_secret and one.mode is Mode.ENFORCE)
    patterns = {
        pattern for one in readers for pattern in one.rule.paths.written if pattern[:1] == ("object",)
    }
    # Where a key is computed, its map stands for it.
    places = (tuple(takewhile(lambda part: not part.endswith(ANY), pattern[1:])) for pattern in patterns)
    return [
        Written(path, (True,) * len(path))
        for place in places
        if place and is_unmarked(place) and any(paths_at(old, place))
        for path in paths_at(decision.object, place)
    ]


def _is_masked_anyway(obj: JsonObject, copy: Written) -> bool:
    return obj.get("kind") == "Secret" and copy.path[0] in ("data", "stringData") and all(copy.is_plain)


def _must_stay(obj: JsonObject, at: Path, template: JsonObject, before: Json, is_update: bool) -> bool:
    """Whether a new mark in this template would start a rollout, or have the write refused."""
    if obj.get("kind") == "ReplicaSet" and dig_list(obj, "metadata", "ownerReferences"):
        return True  # its Deployment would not know it again, and would make one after another
    is_immutable = obj.get("kind") == "Job" or "volumeClaimTemplates" in at
    return is_update and (is_immutable or (before is not None and _adds_nothing(template, before)))


def _adds_nothing(new: Json, old: Json) -> bool:
    """Not equality: the apiserver has yet to fill in defaults, and to drop what is empty."""
    if type(new) is dict:
        return all(key.startswith(MARK) or _adds_nothing(item, dig(old, key)) for key, item in new.items())
    if type(new) is list and new:
        return type(old) is list and len(new) == len(old) and all(map(_adds_nothing, new, old))
    return bool(new == old or not (new or old))


def _still_true(old: Json, new: JsonObject) -> dict[str, str]:
    """The old marks that still point at something. A client that replaces the annotations drops them."""
    marks = islice(marks_of(old).items(), MAX_MARKS)
    return {key: pointer for key, pointer in marks if marked_paths(new, [pointer])}


def _takes_annotations(holder: JsonObject) -> bool:
    """A mutator meets objects that the apiserver will refuse."""
    maps = (holder.get("metadata"), dig(holder, "metadata", "annotations"))
    return all(one is None or type(one) is dict for one in maps)
