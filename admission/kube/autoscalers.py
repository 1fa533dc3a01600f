"""A HorizontalPodAutoscaler in its other version, as the apiserver would give it.

What `autoscaling/v1` has no field for, it keeps in annotations, as JSON.
"""

from collections.abc import Mapping

import orjson

from admission.values import Json, JsonObject, dig, dig_list, dig_map, with_value, without

AUTOSCALERS = "autoscaling", "horizontalpodautoscalers"

_KEPT = tuple(
    f"autoscaling.alpha.kubernetes.io/{name}"
    for name in ("metrics", "behavior", "current-metrics", "conditions")
)
_METRICS, _BEHAVIOR, _CURRENT, _CONDITIONS = _KEPT
_TARGET_CPU, _CURRENT_CPU = "targetCPUUtilizationPercentage", "currentCPUUtilizationPercentage"
_DEFAULT_CPU = 80

# For each source of a metric, v1's keys with their places in v2. `@` is "target" or "current".
_AVERAGES = {"@AverageUtilization": "@.averageUtilization", "@AverageValue": "@.averageValue"}
_NAME, _SELECTOR = "metric.name", "metric.selector"
_SOURCES: Mapping[str, Mapping[str, str]] = {
    "resource": {"name": "name", **_AVERAGES},
    "containerResource": {"name": "name", **_AVERAGES, "container": "container"},
    "pods": {"metricName": _NAME, "@AverageValue": "@.averageValue", "selector": _SELECTOR},
    "object": {
        "target": "describedObject",
        "metricName": _NAME,
        "@Value": "@.value",
        "selector": _SELECTOR,
        "averageValue": "@.averageValue",
    },
    "external": {
        "metricName": _NAME,
        "metricSelector": _SELECTOR,
        "@Value": "@.value",
        "@AverageValue": "@.averageValue",
    },
}
_NEVER_UNSET = {
    "target": {"object": "@Value", "pods": "@AverageValue"},
    "current": dict.fromkeys(_SOURCES, "@AverageValue") | {"object": "@Value", "external": "@Value"},
}
"""v1 has "0" in these."""
_SCALING_FIELDS = ("stabilizationWindowSeconds", "selectPolicy", "policies", "tolerance")


def autoscaler_as(obj: JsonObject, api_version: str) -> JsonObject:
    convert = _as_v1 if api_version == "autoscaling/v1" else _as_v2
    return convert(obj) | {"apiVersion": api_version}


def _as_v1(obj: JsonObject) -> JsonObject:
    spec, status = dig_map(obj, "spec"), dig_map(obj, "status")
    metrics = [_v1_metric(one, "target") for one in dig_list(spec, "metrics")]
    current = [_v1_metric(one, "current") for one in dig_list(status, "currentMetrics")]
    targets = [cpu for one in metrics if (cpu := _cpu_in(one, "target")) is not None]
    loads = [cpu for one in current if (cpu := _cpu_in(one, "current")) is not None]
    kept = {
        _METRICS: [one for one in metrics if _cpu_in(one, "target") is None],
        _BEHAVIOR: _v1_behavior(dig_map(spec, "behavior")),
        _CURRENT: current,
        _CONDITIONS: status.get("conditions"),
    }
    return _rebuilt(
        obj,
        {key: orjson.dumps(value).decode() for key, value in kept.items() if value},
        without(spec, "metrics", "behavior") | ({_TARGET_CPU: targets[0]} if targets else {}),
        {"currentReplicas": 0}
        | without(status, "currentMetrics", "conditions")
        | ({_CURRENT_CPU: loads[-1]} if loads else {}),
    )


def _as_v2(obj: JsonObject) -> JsonObject:
    spec, status = dig_map(obj, "spec"), dig_map(obj, "status")
    kept = {
        key: _parsed(text) for key, text in dig_map(obj, "metadata", "annotations").items() if key in _KEPT
    }
    metrics, current = dig_list(kept, _METRICS), dig_list(kept, _CURRENT)
    if _TARGET_CPU in spec or not metrics:
        metrics = [*metrics, _cpu_metric("target", spec.get(_TARGET_CPU, _DEFAULT_CPU))]
    if _CURRENT_CPU in status and not current:
        current = [_cpu_metric("current", status[_CURRENT_CPU])]
    return _rebuilt(
        obj,
        {},
        without(spec, _TARGET_CPU)
        | {"metrics": [_v2_metric(one, "target") for one in metrics]}
        | _set(behavior=_v2_keys(dig_map(kept, _BEHAVIOR))),
        without(status, _CURRENT_CPU, "currentReplicas")
        | {"currentMetrics": [_v2_metric(one, "current") for one in current] or None}
        | _set(conditions=dig_list(kept, _CONDITIONS), currentReplicas=status.get("currentReplicas")),
    )


def _rebuilt(obj: JsonObject, added: JsonObject, spec: JsonObject, status: JsonObject) -> JsonObject:
    metadata = dig_map(obj, "metadata")
    annotations = without(dig_map(metadata, "annotations"), *_KEPT) | added
    metadata = without(metadata, "annotations") | _set(annotations=annotations)
    return obj | {"metadata": metadata, "spec": spec} | ({"status": status} if "status" in obj else {})


def _v1_metric(metric: Json, side: str) -> JsonObject:
    found = {"type": dig(metric, "type")}
    for source, places in _SOURCES.items():
        if fields := dig_map(metric, source):
            values = {key: dig(fields, *place.replace("@", side).split(".")) for key, place in places.items()}
            if zero := _NEVER_UNSET[side].get(source):
                values[zero] = values[zero] or "0"
            found[source] = {key.replace("@", side): one for key, one in values.items() if one is not None}
    return found


def _v2_metric(metric: Json, side: str) -> JsonObject:
    found: JsonObject = {"type": dig(metric, "type")}
    for source, places in _SOURCES.items():
        for key, place in places.items():
            if (value := dig(metric, source, key.replace("@", side))) is not None:
                found = with_value(found, (source, *place.replace("@", side).split(".")), value)
        if target := dig_map(found, source, "target"):
            target["type"] = _target_type(source, target)
            if target["type"] == "AverageValue" and target.get("value") == "0":
                del target["value"]  # v1 cannot leave it out, and v2 refuses it
    return found


def _target_type(source: str, target: JsonObject) -> str:
    if "averageUtilization" in target:
        return "Utilization"
    is_value = "value" in target and (source == "external" or "averageValue" not in target)
    return "Value" if is_value else "AverageValue"


def _cpu_metric(side: str, percentage: Json) -> JsonObject:
    return {"type": "Resource", "resource": {"name": "cpu", f"{side}AverageUtilization": percentage}}


def _cpu_in(metric: JsonObject, side: str) -> Json:
    is_cpu = metric["type"] == "Resource" and dig(metric, "resource", "name") == "cpu"
    return dig(metric, "resource", f"{side}AverageUtilization") if is_cpu else None


def _v1_behavior(behavior: JsonObject) -> Json:
    """It is Go's struct with no JSON tags, so its keys are capitalised and none is left out."""
    directions = {
        name: behavior.get(name) and dict.fromkeys(_SCALING_FIELDS) | dig_map(behavior, name)
        for name in ("scaleUp", "scaleDown")
    }
    return _v1_keys(directions) if behavior else None


def _v1_keys(value: Json) -> Json:
    if type(value) is dict:
        return {key[:1].upper() + key[1:]: _v1_keys(item) for key, item in value.items()}
    return list(map(_v1_keys, value)) if type(value) is list else value


def _v2_keys(value: Json) -> Json:
    if type(value) is dict:
        return {key[:1].lower() + key[1:]: _v2_keys(item) for key, item in value.items() if item is not None}
    return list(map(_v2_keys, value)) if type(value) is list else value


def _parsed(text: Json) -> Json:
    """The apiserver passes over an annotation that it cannot read."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None


def _set(**fields: Json) -> JsonObject:
    return {key: value for key, value in fields.items() if value}
