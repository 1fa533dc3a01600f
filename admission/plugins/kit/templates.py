"""Turning an OpenShift Template into its objects."""

import re
from collections.abc import Mapping

import orjson

from admission.base.errors import EvaluationError
from admission.kube.selectors import labels_of
from admission.plugins.kit.pods import maps_at
from admission.values import Json, JsonObject, dig_map, with_value

_IN_TEXT = re.compile(r"\$\{(\w+)\}")
_WHOLE_VALUE = re.compile(r"\$\{\{(\w+)\}\}")


def process(template: JsonObject, given: Mapping[str, str]) -> list[JsonObject]:
    """With parameters filled in and the template's labels added. Raises EvaluationError."""
    values = _parameters(template, given)
    labels = _filled(dig_map(template, "labels"), values)
    objects = [_filled(one, values) for _, one in maps_at(template, "objects")]
    if not labels:
        return objects
    return [with_value(one, ("metadata", "labels"), labels_of(one) | labels) for one in objects]


def _parameters(template: JsonObject, given: Mapping[str, str]) -> dict[str, str]:
    declared = {str(one.get("name")): one for _, one in maps_at(template, "parameters")}
    if unknown := sorted(given.keys() - declared.keys()):
        raise EvaluationError(f"the template has no parameter {unknown[0]}; remove it from `parameters`")
    values = {name: given.get(name, str(one.get("value") or "")) for name, one in declared.items()}
    for name, one in declared.items():
        if not values[name] and (one.get("required") or one.get("generate")):
            raise EvaluationError(f"the template's parameter {name} has no value; give it in `parameters`")
    return values


def _filled(value: Json, values: Mapping[str, str]) -> Json:
    if type(value) is dict:
        return {_in_text(key, values): _filled(item, values) for key, item in value.items()}
    if type(value) is list:
        return [_filled(item, values) for item in value]
    if type(value) is not str:
        return value
    if (whole := _WHOLE_VALUE.fullmatch(value)) and whole[1] in values:
        try:
            return orjson.loads(values[whole[1]])
        except orjson.JSONDecodeError:
            return values[whole[1]]
    return _in_text(value, values)


def _in_text(text: str, values: Mapping[str, str]) -> str:
    return _IN_TEXT.sub(lambda found: values.get(found[1], found[0]), text)
