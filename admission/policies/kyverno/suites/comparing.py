"""An object that a policy made, against the one that a test expects."""

import difflib
from collections.abc import Sequence

from admission.documents.yaml import dump_value
from admission.values import Json, JsonObject, dig, same, with_value


def differences(made: Sequence[JsonObject], candidates: Sequence[JsonObject], source: str) -> str:
    """Empty if something was made, and each object is like its namesake among those read from `source`."""
    if not made:
        return f"the rule made nothing to compare with {source}"
    return "\n".join(filter(None, (_difference(one, candidates, source) for one in made)))


def _difference(actual: JsonObject, candidates: Sequence[JsonObject], source: str) -> str:
    namesakes = [one for one in candidates if _title(one) == _title(actual)]
    namesakes.sort(key=lambda one: _namespace(one) != _namespace(actual))
    if not namesakes and len(candidates) != 1:
        return f"{source} holds no {_title(actual)}"
    wanted, got = (_tidy(_placed(one)) for one in ((namesakes or candidates)[0], actual))
    if same(wanted, got):
        return ""
    old, new = (dump_value(one).splitlines() for one in (wanted, got))
    return "\n".join(difflib.unified_diff(old, new, f"expected ({source})", "actual", lineterm=""))


def _title(manifest: JsonObject) -> str:
    return f"{manifest.get('kind')} {dig(manifest, 'metadata', 'name')}"


def _namespace(manifest: JsonObject) -> Json:
    return dig(manifest, "metadata", "namespace") or "default"


def _placed(manifest: JsonObject) -> JsonObject:
    if type(manifest.get("metadata")) is not dict:
        return manifest
    placed: JsonObject = with_value(manifest, ("metadata", "namespace"), _namespace(manifest))
    return placed


def _tidy(value: Json) -> Json:
    """Sorted, and without the nulls, empty maps and empty lists that Kyverno's comparison ignores too."""
    if type(value) is dict:
        pairs = ((key, _tidy(value[key])) for key in sorted(value))
        return {key: item for key, item in pairs if item is not None} or None
    if type(value) is list:
        return [item for item in map(_tidy, value) if item is not None] or None
    return value
