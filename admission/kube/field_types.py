"""Naming a field of the wrong type. An apiserver sends none, but a manifest from a file can have any."""

from collections.abc import Iterator

from admission.base.errors import describe
from admission.kube.review import Review
from admission.values import Json, Path, format_path

_NOUNS = {
    dict: "a map",
    list: "a list",
    str: "text",
    int: "a whole number",
    float: "a fraction",
    bool: "true or false",
}
_FIELDS = {
    dict: "annotations labels limits metadata nodeAffinity podAffinityTerm requests required resources "
    "securityContext spec",
    str: "deviceClassName image key name priorityClassName request secretName uid",
    int: "count tolerationSeconds",
}
_TYPES = {name: kind for kind, names in _FIELDS.items() for name in names.split()}
_EXCEPTIONS: dict[tuple[str, str], type] = {("volumes", "image"): dict, ("devices", "requests"): list}
"""By the parent's name and the field's."""
_FREE_FORM = ("annotations", "labels", "managedFields", "matchLabels", "nodeSelector")


def wrong_types(review: Review) -> Iterator[str]:
    for obj in (review.object, review.old_object):
        for path, parent, value in _fields(obj, (), ""):
            name = str(path[-1])
            wanted = _EXCEPTIONS.get((parent, name)) or _TYPES.get(name)
            if wanted and value is not None and type(value) is not wanted:
                cause = f"this is {_NOUNS[type(value)]}"
                yield describe(format_path(path), cause, f"give {_NOUNS[wanted]}")


def _fields(value: Json, path: Path, parent: str) -> Iterator[tuple[Path, str, Json]]:
    """Every field at any depth, with the name of the map or list that holds it."""
    if type(value) is list:
        for index, item in enumerate(value):
            yield from _fields(item, (*path, index), parent)
    elif type(value) is dict and parent not in _FREE_FORM:
        for name, field in value.items():
            yield (*path, name), parent, field
            yield from _fields(field, (*path, name), name)
