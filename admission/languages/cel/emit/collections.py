"""List, map and struct literals. One that is constant is built once."""

import ast

from admission.languages.ast_templates import POSITION
from admission.languages.cel.checks import UNKNOWN
from admission.languages.cel.emit.access import contents
from admission.languages.cel.emit.code import Code, Value
from admission.languages.cel.objects import Struct
from admission.languages.cel.tree import Entry, ListOf, MapOf, StructOf


def _item(code: Code, entry: Entry) -> Value:
    return code.keep(contents(code, entry.value) if entry.optional else code.value(entry.value))


def list_of(code: Code, node: ListOf) -> Value:
    items = [_item(code, entry) for entry in node.entries]
    if all(item.constant is not UNKNOWN for item in items):
        return code.constant([item.constant for item in items])
    built = code.make("[*I]", list, I=[item.node for item in items])
    if any(entry.optional for entry in node.entries):
        return code.make("[item for item in L if item is not ABSENT]", list, L=built)
    return built


def map_of(code: Code, node: MapOf | StructOf) -> Value:
    entries = [(code.atom(entry.key), _item(code, entry)) for entry in node.entries if entry.key]
    names = {key.constant for key, _ in entries if type(key.constant) is str}
    if len(names) == len(entries) and not any(entry.optional for entry in node.entries):
        if all(item.constant is not UNKNOWN for _, item in entries):
            return code.constant({key.constant: item.constant for key, item in entries})
        return Value(
            ast.Dict([key.node for key, _ in entries], [item.node for _, item in entries], **POSITION), dict
        )
    built = code.keep(code.make("{}", dict))
    for key, item in entries:
        code.add("put(M, K, V)", M=built, K=key, V=item)
    return built


def struct_of(code: Code, node: StructOf) -> Value:
    return code.make("Struct(N, F)", Struct, N=node.type_name, F=map_of(code, node))
