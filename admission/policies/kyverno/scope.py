"""The variables of a running rule. Each is worked out when first read, and at most once."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from admission.cluster.door import Door
from admission.kube.review import Review
from admission.kube.service_accounts import split_account
from admission.policies.dotted_names import split_name
from admission.policies.kyverno.images import images_of
from admission.values import Json, JsonObject, with_value

WITHHELD = "the rule failed; the details may quote a Secret, and are withheld"

Scope: TypeAlias = dict[str, Json]
Loader: TypeAlias = Callable[[Scope, Door], Json]

_GIVEN = "<given>"


class Layer(dict[str, Json]):
    """Its own names, over those of `parent`."""

    __slots__ = ("parent",)
    parent: Scope

    def __missing__(self, name: str) -> Json:
        return self.parent[name]


class _Entry(dict[str, Json]):
    """One context entry. Its loader sees only what was declared ahead of it."""

    __slots__ = ("door", "load", "name", "parent")

    def __init__(self, parent: Scope, name: str, load: Loader, door: Door) -> None:
        self.parent, self.name, self.load, self.door = parent, name, load, door

    def __missing__(self, name: str) -> Json:
        if name != self.name:
            return self.parent[name]
        self.door.deadline.check()
        value = self[name] = self.load(self.parent, self.door)
        return value


class _BuiltIn(dict[str, Json]):
    __slots__ = ("review",)

    def __init__(self, review: Review) -> None:
        self.review = review
        self["request"] = review.request

    def __missing__(self, name: str) -> Json:
        if name == "images":
            self[name] = images_of(self.review)
        elif name in ("serviceAccountNamespace", "serviceAccountName"):
            self["serviceAccountNamespace"], self["serviceAccountName"] = split_account(self.review.username)
        else:
            raise KeyError(name)
        return self[name]


def built_in(review: Review) -> Scope:
    """Shared by every rule that meets this review."""
    scope: Scope | None = review.memo.get(_BuiltIn)
    if scope is None:
        scope = review.memo[_BuiltIn] = _BuiltIn(review)
    return scope


def layer(parent: Scope, names: Mapping[str, Json]) -> Layer:
    scope = Layer(names)
    scope.parent = parent
    return scope


def with_entry(parent: Scope, name: str, load: Loader, door: Door) -> Scope:
    return _Entry(parent, name, load, door)


def with_request(scope: Scope, fields: JsonObject) -> Scope:
    return layer(scope, {"request": scope["request"] | fields})


def with_given(scope: Scope, given: JsonObject) -> Scope:
    """Lays the values of a test file or flag, whose names are dotted paths, over the scope."""
    over = layer(scope, {})
    for name, value in given.items():
        root, *keys = split_name(name)
        over[root] = merged_into(over, root, keys, value)
    over[_GIVEN] = frozenset(over)
    return over


def is_given(scope: Scope, root: str) -> bool:
    try:
        return root in scope[_GIVEN]
    except KeyError:
        return False


def merged_into(scope: Scope, root: str, keys: list[str], value: Json) -> Json:
    """The variable `root`, with `value` merged in at `keys`."""
    value = with_value(None, tuple(keys), value)
    try:
        return _merged(scope[root], value)
    except KeyError:
        return value


def _merged(under: Json, over: Json) -> Json:
    if type(under) is not dict or type(over) is not dict:
        return over
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}


def holds_secrets(review: Review, door: Door) -> bool:
    """Whether a value that a rule has in hand may come from a Secret, and so must not be shown."""
    return review.route.kind == "Secret" or door.facts.secret_reads > 0
