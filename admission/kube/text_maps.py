"""Maps whose values Kubernetes takes only as text, such as labels."""

import orjson

from admission.values import Json, JsonObject

TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels", "nodeSelector"})
TEXT_MAPS_OF_DATA = frozenset({"data", "stringData", "binaryData"})

# Outside `metadata`, a custom resource may mean something else by `labels`.
_ANYWHERE = TEXT_MAPS - {"labels", "annotations"}


def with_text_values(obj: JsonObject, kind: object) -> JsonObject:
    """For what a policy built. The apiserver would refuse a number or a boolean there."""
    converted: JsonObject = _converted(
        obj, TEXT_MAPS_OF_DATA if kind in ("ConfigMap", "Secret") else _ANYWHERE
    )
    return converted


def _converted(value: Json, text_maps: frozenset[str]) -> Json:
    if type(value) is list:
        return [_converted(item, _ANYWHERE) for item in value]
    if type(value) is not dict:
        return value
    return {
        key: {name: _as_text(one) for name, one in child.items()}
        if key in text_maps and type(child) is dict
        else _converted(child, TEXT_MAPS if key == "metadata" else _ANYWHERE)
        for key, child in value.items()
    }


def _as_text(value: Json) -> Json:
    return orjson.dumps(value).decode() if type(value) in (int, float, bool) else value
