"""The log's settings, and how they are written. docs/decisions.md describes them."""

import re
from dataclasses import dataclass, fields
from datetime import timedelta

from admission.base.duration import MICROSECOND, try_duration
from admission.base.errors import suggest
from admission.base.limits import MIB
from admission.base.wildcard import wildcard_match
from admission.kube.quantity import try_quantity
from admission.kube.review import Review
from admission.values import unescape_key

_AGE = re.compile(r"(?:([0-9]{1,5})d)?(.*)", re.DOTALL)
_OBJECTS = re.compile(r"(?P<kind>[A-Za-z0-9*?]+)(?:/(?P<namespace>[^/]*)/(?P<name>[^/]+))?")


@dataclass(frozen=True, slots=True)
class SecretPath:
    """A place in some objects. Every part is a wildcard pattern, and the kind is in lower case."""

    kind: str
    segments: tuple[str, ...]
    namespace: str = "*"
    name: str = "*"


@dataclass(frozen=True, slots=True)
class MaskSettings:
    """Where an administrator departs from what is masked by default."""

    hidden: tuple[SecretPath, ...] = ()
    shown: tuple[SecretPath, ...] = ()
    shown_variables: tuple[str, ...] = ()
    """Wildcard patterns for the names of environment variables."""


@dataclass(frozen=True, slots=True)
class SkipRule:
    """Wildcard patterns that must all match. A `resource` takes its subresource, as in `pods/status`."""

    resource: str = "*"
    group: str = "*"
    namespace: str = "*"
    name: str = "*"
    user: str = "*"
    operation: str = "*"

    def matches(self, review: Review) -> bool:
        route = review.route
        resource = f"{route.resource}/{route.subresource}" if route.subresource else route.resource
        return (
            wildcard_match(self.resource, resource)
            and wildcard_match(self.group, route.group)
            and wildcard_match(self.namespace, route.namespace)
            and wildcard_match(self.operation, route.operation)
            and wildcard_match(self.name, review.name)
            and wildcard_match(self.user, review.username)
        )


@dataclass(frozen=True, slots=True)
class LogSettings:
    spool_size: int = 1024 * MIB
    redact: MaskSettings = MaskSettings()
    skip: tuple[SkipRule, ...] = ()
    keep_allowed: timedelta = timedelta(days=14)
    keep_denied: timedelta = timedelta(days=90)
    size: int = 10 * 1024 * MIB


def parse_hidden(text: str) -> tuple[SecretPath, ...]:
    return tuple(map(_secret_path, _items(text, ",")))


def parse_shown(text: str) -> tuple[SecretPath | str, ...]:
    return tuple(map(_shown, _items(text, ",")))


def parse_skip_rules(text: str) -> tuple[SkipRule, ...]:
    return tuple(map(_skip_rule, _items(text, ";")))


def parse_age(text: str) -> timedelta:
    """A Go duration that may begin with days, such as `7d` or `1d12h`. Raises ValueError."""
    days, rest = found.groups() if (found := _AGE.fullmatch(text)) else (None, "")
    nanoseconds = try_duration(rest) if rest else 0
    if nanoseconds is not None and nanoseconds >= 0 and (days or nanoseconds):
        return timedelta(days=int(days or 0), microseconds=nanoseconds // MICROSECOND)
    raise ValueError(f"{text[:80]!r} is not an age; write one such as 90m, 12h or 30d")


def _items(text: str, separator: str) -> list[str]:
    return text.replace(separator, " ").split()


def parse_size(text: str) -> int:
    quantity = try_quantity(text)
    if quantity is None or quantity.value() < 64 * 1024:
        raise ValueError(f"{text!r} is not a size of 64Ki or more; write one such as 500Mi or 2Gi")
    return quantity.value()


def _secret_path(text: str) -> SecretPath:
    objects, _, pointer = ("*", "", text) if text.startswith("/") else text.partition(":")
    named, segments = _OBJECTS.fullmatch(objects), pointer.split("/")[1:]
    if not named or not pointer.startswith("/") or not all(segments):
        raise ValueError(f"{text!r} is not a path; write one such as ConfigMap:/data/* or /spec/password")
    kind, namespace, name = named.groups("*")
    return SecretPath(kind.lower(), tuple(map(unescape_key, segments)), namespace, name)


def _shown(text: str) -> SecretPath | str:
    """A path, or the name of an environment variable."""
    if variable := re.fullmatch("env:([^/]+)", text):
        return variable[1]
    path = _secret_path(text)
    if path.kind == "secret" and path.segments[0] in ("data", "stringData"):
        raise ValueError(f"{text!r} names a Secret's values, which are never shown; leave it out")
    return path


def _skip_rule(text: str) -> SkipRule:
    known = [field.name for field in fields(SkipRule)]
    patterns: dict[str, str] = {}
    for part in _items(text, ","):
        key, _, pattern = part.partition("=") if "=" in part else ("resource", "", part)
        if key not in known:
            raise ValueError(f"a rule has no field {key!r}; {suggest(key, known)}")
        if key in patterns:
            raise ValueError(f"{text!r} gives the {key} twice; put a space between two rules")
        patterns[key] = pattern.upper() if key == "operation" else pattern
    if text.endswith(",") or text.startswith(","):
        # Read as two rules, `resource=pods, namespace=ci` would leave out far more than was meant.
        raise ValueError(f"{text!r} has a stray comma; join a rule's fields by commas with no space")
    return SkipRule(**patterns)
