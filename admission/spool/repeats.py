"""Find where a rule may have written a masked value that is no Secret's, such as a ConfigMap's.

All that a rule writes after reading a Secret is marked. ConfigMaps also hold ordinary settings, and the same
for them would mask most of what mutators do. So of a rule that has read such a value, the writes stay in the
log that its own document spells out or that the log shows anyway. Any other may be a digest or a piece of it.
"""

from collections.abc import Iterator
from functools import lru_cache, reduce
from operator import getitem

from admission.cluster.queries import Get, ListObjects
from admission.engine.chain import Chain
from admission.engine.decision import Decision, Result
from admission.engine.release import Release
from admission.engine.step import Step
from admission.kube.patch import derive_patch
from admission.kube.read_paths import OBJECTS, ReadPaths, parts_meet
from admission.spool.exposure import Written, as_places, can_reveal, writes_of
from admission.spool.masking import KINDS_BY_RESOURCE, Masks, masked
from admission.values import Json, JsonObject, without

_MAX_COMPARED = 10**8
"""Characters. Past it, every written text counts as a repeat."""
_NAMING = (("metadata", "labels"), ("metadata", "name"), ("metadata", "namespace"), ("kind",))


def may_repeat(result: Result, masks: Masks) -> bool:
    """A quick test that spares the usual mutator the search."""
    paths = result.rule.paths
    return bool(result.lookups or masks.settings.hidden) or _reads_more_than_names(paths)


def repeats(
    decision: Decision,
    result: Result,
    start: Json,
    end: JsonObject,
    masks: Masks,
    release: Release,
) -> list[Written]:
    """Of what the rule has written to make `end` of `start`, whatever may come from a masked value."""
    review, reads = decision.review, result.rule.paths
    # A later mutator reads the object as the earlier ones left it.
    given = review.request | ({"object": start} if result.patch else {})
    in_request = [
        (name, *path) for name in OBJECTS for path in masks.paths_in(given.get(name), review.route.kind)
    ]
    answers = []
    for query in result.lookups:
        answer = decision.facts.answers.get(query)
        kind = KINDS_BY_RESOURCE.get(query.resource, "") if isinstance(query, Get | ListObjects) else ""
        answers.append((answer, masks.paths_in(answer, kind)))
    if not (any(paths for _, paths in answers) or can_reveal(reads, as_places(in_request))):
        return []
    hidden = set(masks.paths_in(end, str(end.get("kind") or review.route.kind)))
    written = {
        one: list(_said(one, end))
        for one in writes_of(result.patch or derive_patch(start, end), start, reads, ())
        if not any(one.path[:length] in hidden for length in range(len(one.path) + 1))
    }
    shown = [masked(value, paths) for value, paths in ((without(given, "userInfo"), in_request), *answers)]
    known = _all_text([shown, review.username]) + _spelt_out(release, result.step)
    is_affordable = len(known) * sum(map(len, written.values())) <= _MAX_COMPARED
    return [
        one
        for one, texts in written.items()
        if not all(is_affordable and text.lower() in known for text in texts)
    ]


@lru_cache(maxsize=2)
def _documents_of(release: Release) -> dict[object, JsonObject]:
    """Policies by their identity, and chains, which hold their plugins' configs, by name."""
    return {
        one.value.name if isinstance(one.value, Chain) else one.identity: one.document.body
        for one in release.compiled.values()
    }


def _spelt_out(release: Release, step: Step) -> str:
    return _all_text(_documents_of(release).get(step.policy or (step.chain and step.chain.name)))


def _all_text(value: Json) -> str:
    return "\0".join(("true", "false", *_texts(value, with_keys=True), "")).lower()


def _said(one: Written, obj: Json) -> Iterator[str]:
    """Its value, and any key that the rule may have computed."""
    yield from _texts(reduce(getitem, one.path, obj))
    yield from (str(key) for key, is_plain in zip(one.path, one.is_plain, strict=True) if not is_plain)


def _texts(value: Json, with_keys: bool = False) -> Iterator[str]:
    if type(value) in (str, int, float):
        yield str(value)
    elif type(value) in (dict, list):
        if with_keys and type(value) is dict:
            yield from value
        for item in value.values() if type(value) is dict else value:
            yield from _texts(item, with_keys)


@lru_cache(maxsize=1024)
def _reads_more_than_names(reads: ReadPaths) -> bool:
    return any(
        (not pattern or any(parts_meet(pattern[0], name) for name in OBJECTS))
        and not any(pattern[1 : len(place) + 1] == place for place in _NAMING)
        and pattern[-1:] not in (("name",), ("image",))
        for pattern in reads.values
    )
