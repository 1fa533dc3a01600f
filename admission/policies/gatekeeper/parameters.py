"""A template's schema, which checks and defaults a constraint's parameters as the apiserver would."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from admission.base.errors import EvaluationError, Invalid, PolicyError, UnknownField, suggest
from admission.base.limits import Deadline
from admission.base.regex import compile_regex
from admission.values import Json, JsonObject, Path, dig, dig_list, dig_map, same

PARAMETERS = ("spec", "parameters")

_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
_INT_OR_STRING = "x-kubernetes-int-or-string"
_RULES = "x-kubernetes-validations"
_TYPES: dict[str, tuple[str, Callable[[Json], bool]]] = {
    "object": ("a map", lambda value: type(value) is dict),
    "array": ("a list", lambda value: type(value) is list),
    "string": ("text", lambda value: type(value) is str),
    "boolean": ("true or false", lambda value: type(value) is bool),
    "number": ("a number", lambda value: type(value) in (int, float)),
    "integer": ("a whole number", lambda v: type(v) is int or (type(v) is float and v.is_integer())),
}
_SIZES: dict[type, tuple[str, str]] = {
    str: ("Length", "characters"),
    list: ("Items", "items"),
    dict: ("Properties", "fields"),
}


class ParameterError(PolicyError):
    """The parameters miss the schema, which a suite can expect."""


class Schema:
    """A legacy schema may be incomplete or malformed, and lets through whatever it does not describe."""

    def __init__(self, root: JsonObject | None, path: Path, *, is_legacy: bool) -> None:
        self._root = root or {_KEEPS_UNKNOWN: True}
        self._is_legacy = is_legacy
        self._rules: dict[str, Any] = {}
        if errors := list(self._mistakes(self._root, path)):
            raise Invalid(errors)

    @property
    def expects_parameters(self) -> bool:
        """Whether it has defaults or required fields. The apiserver skips both without `parameters`."""
        fields = dig_map(self._root, "properties").values()
        return bool(self._root.get("required")) or any(dig(one, "default") is not None for one in fields)

    def apply(self, parameters: Json) -> tuple[Json, list[PolicyError]]:
        """The parameters with their defaults, and each field that the schema lacks. Raises Invalid."""
        if parameters is None and (parameters := self._root.get("default")) is None:
            return None, []
        parameters = _defaulted(parameters, self._root)
        found = list(self._errors(parameters, self._root, PARAMETERS, strict=not self._is_legacy))
        if errors := [error for error in found if not isinstance(error, UnknownField)]:
            raise Invalid(errors)
        return parameters, found

    def _mistakes(self, schema: Json, path: Path) -> Iterator[PolicyError]:
        if type(schema) is not dict:
            if not self._is_legacy:
                yield PolicyError("this is not a schema", fix="give a map, such as {type: string}", path=path)
            return
        kind = schema.get("type")
        is_open = self._is_legacy or schema.get(_KEEPS_UNKNOWN) or schema.get(_INT_OR_STRING)
        if not (type(kind) is str and kind in _TYPES) and (kind or not is_open):
            cause = f"{kind!r} is not a type" if kind else "the schema has no type"
            yield PolicyError(cause, fix=f"give one of {', '.join(_TYPES)}", path=path)
        try:
            compile_regex(str(schema.get("pattern") or ""))
            for rule in dig_list(schema, _RULES):
                self._compile_rule(str(dig(rule, "rule")))
        except ValueError as error:
            yield PolicyError(str(error), path=(*path, "pattern"))
        except PolicyError as error:
            yield error.below(*path, _RULES)
        for name, field in dig_map(schema, "properties").items():
            yield from self._mistakes(field, (*path, "properties", name))
        for key in ("items", "additionalProperties"):
            if not isinstance(schema.get(key), bool | None):
                yield from self._mistakes(schema[key], (*path, key))

    def _compile_rule(self, text: str) -> None:
        from admission.languages import cel  # on use: its parser takes time to build

        program = cel.KUBERNETES.extend(variables=("self", "oldSelf")).compile(text)
        if "oldSelf" not in program.variables:
            self._rules[text] = program

    def _errors(self, value: Json, schema: Json, path: Path, *, strict: bool) -> Iterator[PolicyError]:
        if type(schema) is not dict or (value is None and schema.get("nullable")):
            return
        wanted, fits = _TYPES.get(str(schema.get("type")), ("", lambda _: True))
        if schema.get(_INT_OR_STRING):
            wanted, fits = "a whole number or text", lambda value: type(value) in (int, str)
        if not fits(value):
            quote = wanted == "text" and type(value) in (bool, int, float)
            fix = "put it in quotes" if quote else f"give {wanted}"
            yield ParameterError(f"{_shown(value)} is not {wanted}", fix=fix, path=path)
            return
        yield from (ParameterError(cause, path=path) for cause in self._broken_limits(value, schema))
        if type(value) is list:
            for index, item in enumerate(value):
                yield from self._errors(item, schema.get("items"), (*path, index), strict=strict)
        elif type(value) is dict:
            yield from self._field_errors(value, schema, path, strict=strict)

    def _field_errors(
        self, value: JsonObject, schema: JsonObject, path: Path, *, strict: bool
    ) -> Iterator[PolicyError]:
        fields, rest = dig_map(schema, "properties"), schema.get("additionalProperties")
        for name in dig_list(schema, "required"):
            if str(name) not in value:
                yield ParameterError(f"the field {name!r} is missing", fix="add it", path=path)
        for name, item in value.items():
            if name in fields or rest:
                yield from self._errors(item, fields.get(name, rest), (*path, name), strict=strict)
            elif strict and not schema.get(_KEEPS_UNKNOWN):
                cause = f"the template's schema has no field {name!r}"
                yield UnknownField(cause, fix=suggest(name, fields), path=(*path, name))

    def _broken_limits(self, value: Json, schema: JsonObject) -> Iterator[str]:
        shown = _shown(value)
        if (choices := dig_list(schema, "enum")) and not any(same(value, one) for one in choices):
            yield f"{shown} is not a valid value; use one of {', '.join(map(_shown, choices))}"
        if type(value) is str and (pattern := schema.get("pattern")) and not _finds(str(pattern), value):
            yield f"{shown} does not match the pattern {pattern}"
        yield from _broken_bounds(value, schema)
        for key, holds, words in (
            ("allOf", all, "all"),
            ("anyOf", any, "any"),
            ("oneOf", _one, "exactly one"),
        ):
            if (options := dig_list(schema, key)) and not holds([self._fits(value, one) for one in options]):
                yield f"{shown} does not fit {words} of the schemas in {key}"
        if "not" in schema and self._fits(value, schema["not"]):
            yield f"{shown} fits the schema in `not`"
        for rule in dig_list(schema, _RULES):
            if (program := self._rules.get(str(dig(rule, "rule")))) and not _passes(program, value):
                yield str(rule.get("message") or f"failed rule: {rule['rule']}")

    def _fits(self, value: Json, schema: Json) -> bool:
        return not any(self._errors(value, schema, (), strict=False))


def _defaulted(value: Json, schema: Json) -> Json:
    """A null that the schema does not allow counts as missing."""
    if type(value) is list:
        return [_defaulted(item, dig(schema, "items")) for item in value]
    if type(value) is not dict:
        return value
    fields, rest = dig_map(schema, "properties"), dig(schema, "additionalProperties")
    given = {
        name: item
        for name, item in value.items()
        if item is not None or name not in fields or dig(fields[name], "nullable")
    }
    defaults = {name: one["default"] for name, one in fields.items() if dig(one, "default") is not None}
    return {name: _defaulted(item, fields.get(name, rest)) for name, item in (defaults | given).items()}


def _broken_bounds(value: Json, schema: JsonObject) -> Iterator[str]:
    if type(value) in (int, float):
        for key, words, beyond in (("minimum", "less", operator.lt), ("maximum", "more", operator.gt)):
            if isinstance(bound := schema.get(key), int | float):
                if beyond(value, bound):
                    yield f"{value} is {words} than the {key} of {bound}"
                elif value == bound and schema.get(f"exclusive{key.title()}"):
                    yield f"{value} is the {key}, which is itself excluded"
        if type(step := schema.get("multipleOf")) in (int, float) and step and round(value / step, 9) % 1:
            yield f"{value} is not a multiple of {step}"
    elif type(value) in _SIZES:
        ending, unit = _SIZES[type(value)]
        for end, words, beyond in (("min", "fewer", operator.lt), ("max", "more", operator.gt)):
            if type(bound := schema.get(end + ending)) is int and beyond(len(value), bound):
                yield f"this has {words} than {bound} {unit}"


def _finds(pattern: str, text: str) -> bool:
    try:
        return compile_regex(pattern).search(text) is not None
    except ValueError:
        return False  # inside allOf and the like, which are not checked with the template


def _passes(program: Any, value: Json) -> bool:
    try:
        return program({"self": value}, Deadline()) is True
    except EvaluationError:
        return False


def _one(results: list[bool]) -> bool:
    return sum(results) == 1


def _shown(value: Json) -> str:
    names = {dict: "a map", list: "a list", type(None): "nothing", bool: str(value).lower()}
    return names.get(type(value)) or repr(value)[:80]
