"""Find where a rule has written a masked value that is no Secret's, such as a ConfigMap's.

All that a rule writes after reading a Secret is marked. ConfigMaps also hold ordinary settings, and the same
for them would mask most of what mutators do. So here the values are compared.
"""

from base64 import b64encode
from collections.abc import Iterator
from functools import lru_cache, reduce
from operator import getitem

from admission.cluster.queries import Get, ListObjects
from admission.engine.decision import Decision, Result
from admission.kube.patch import derive_patch
from admission.kube.read_paths import OBJECTS, ReadPaths, parts_meet
from admission.spool.exposure import Written, writes_of
from admission.spool.masking import KINDS_BY_RESOURCE, Masks, masked
from admission.values import Json, JsonObject, Path

SHORTEST_VALUE = 4
SHORTEST_PART = 8

_MAX_COMPARED = 10**8
"""Characters. Past it, every written text counts as a repeat."""
_NAMING = (("metadata", "labels"), ("metadata", "name"), ("metadata", "namespace"), ("kind",))


def may_repeat(result: Result, masks: Masks) -> bool:
    """A quick test that spares the usual mutator the search."""
    paths = result.rule.paths
    return bool(result.lookups or masks.settings.hidden) or _reads_more_than_names(paths)


def repeats(decision: Decision, result: Result, start: Json, end: JsonObject, masks: Masks) -> list[Written]:
    """Of what the rule has written to make `end` of `start`, whatever shows a masked value that it read."""
    review, reads = decision.review, result.rule.paths
    # A later mutator reads the object as the earlier ones left it.
    given = review.request | ({"object": start} if result.patch else {})
    secret, shown = set[str](), []
    for name in OBJECTS:
        paths = masks.paths_in(obj := given.get(name), review.route.kind)
        secret.update(_texts_at(obj, [path for path in paths if reads.can_reveal((name, *path))]))
        shown.append((obj, paths))
    for query in result.lookups:
        answer = decision.facts.answers.get(query)
        kind = KINDS_BY_RESOURCE.get(query.resource, "") if isinstance(query, Get | ListObjects) else ""
        secret.update(_texts_at(answer, masks.paths_in(answer, kind)))
    if not secret:
        return []
    hidden = set(masks.paths_in(end, str(end.get("kind") or review.route.kind)))
    written = {
        one: [text.lower() for text in _said(one, end)]
        for one in writes_of(result.patch or derive_patch(start, end), start, reads, ())
        if not any(one.path[:length] in hidden for length in range(len(one.path) + 1))
    }
    public = "\0".join(text for obj, paths in shown for text in _texts(masked(obj, paths))).lower()
    return _matching(written, secret, public)


def _matching(written: dict[Written, list[str]], secret: set[str], public: str) -> list[Written]:
    forms = {form.lower() for text in secret for form in _forms(text.strip())}
    whole = "\0".join(forms)
    size = sum(len(text) for texts in written.values() for text in texts) + len(whole) + len(public)
    if size * (len(forms) + len(written)) > _MAX_COMPARED:
        return [one for one, texts in written.items() if texts]
    forms = {form for form in forms if form not in public}

    def is_repeat(text: str) -> bool:
        is_part = len(text) >= SHORTEST_PART and text in whole and text not in public
        return is_part or any(form in text for form in forms)

    return [one for one, texts in written.items() if any(map(is_repeat, texts))]


def _forms(text: str) -> tuple[str, ...]:
    if len(text) < SHORTEST_VALUE or text in ("true", "false"):
        return ()
    return text, b64encode(text.encode(errors="replace")).decode()


def _said(one: Written, obj: Json) -> Iterator[str]:
    """Its value, and any key that the rule may have computed."""
    yield from _texts_at(obj, [one.path])
    yield from (str(key) for key, is_plain in zip(one.path, one.is_plain, strict=True) if not is_plain)


def _texts_at(value: Json, paths: list[Path]) -> Iterator[str]:
    for path in paths:
        yield from _texts(reduce(getitem, path, value))


def _texts(value: Json) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from _texts(item)


@lru_cache(maxsize=1024)
def _reads_more_than_names(reads: ReadPaths) -> bool:
    return any(
        (not pattern or any(parts_meet(pattern[0], name) for name in OBJECTS))
        and not any(pattern[1 : len(place) + 1] == place for place in _NAMING)
        and pattern[-1:] not in (("name",), ("image",))
        for pattern in reads.values
    )
