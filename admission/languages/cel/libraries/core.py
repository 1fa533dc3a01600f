"""Sizes, string tests, types, optionals, and the struct types of mutating policies."""

import operator
from typing import Any

from admission.languages.cel.library import Cost, Library
from admission.languages.cel.objects import (
    ABSENT,
    NONE,
    TYPE_NAMES,
    Duration,
    Optional,
    Record,
    Struct,
    Timestamp,
    Type,
    type_name,
)
from admission.languages.cel.runtime import unwrap
from admission.values import escape_key

library = Library()

for _name in (*TYPE_NAMES.values(), *(kind.type_name for kind in (Type, Optional, Duration, Timestamp))):
    library.constants[_name] = Type(_name)

for _declare in (library.function, library.method):
    _declare("size", (list, str, dict, bytes), returns=int, cost=Cost.FIXED)(len)
    _declare("size", Record, returns=int, cost=Cost.FIXED)(lambda record: len(record.names()))

library.method("contains", str, str, returns=bool, cost=Cost.SCAN)(operator.contains)
library.method("startsWith", str, str, returns=bool, cost=Cost.SCAN)(str.startswith)
library.method("endsWith", str, str, returns=bool, cost=Cost.SCAN)(str.endswith)
library.function("dyn", object, cost=Cost.FIXED)(lambda value: value)
library.function("type", object, returns=Type, cost=Cost.FIXED)(lambda value: Type(type_name(value)))

library.function("optional.of", object, returns=Optional, cost=Cost.FIXED)(Optional)
library.function("optional.none", returns=Optional, pure=True)(lambda: NONE)
library.method("value", Optional, cost=Cost.FIXED)(Optional.plain)


@library.function("optional.ofNonZeroValue", object, returns=Optional, cost=Cost.FIXED)
def of_non_zero(value: Any) -> Optional:
    if type(value) is Struct:
        return Optional(value) if value.fields else NONE
    if type(value) is Duration:
        return Optional(value) if value.nanos else NONE
    return Optional(value) if value else NONE


@library.function("optional.unwrap", list, returns=list)
@library.method("unwrapOpt", list, returns=list)
def present_values(optionals: list[Any]) -> list[Any]:
    return [value for value in map(unwrap, optionals) if value is not ABSENT]


library.struct("Object")
library.struct("JSONPatch", ("op", "path", "from", "value"))
library.function("jsonpatch.escapeKey", str, returns=str)(escape_key)
