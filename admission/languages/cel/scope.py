"""The names that an expression may use."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from admission.languages.cel.library import Library, Overload


@dataclass(frozen=True, eq=False)
class Scope:
    variables: frozenset[str] = frozenset()
    fields: Mapping[str, frozenset[str]] = field(default_factory=dict)
    functions: Mapping[str, tuple[Overload, ...]] = field(default_factory=dict)
    methods: Mapping[str, tuple[Overload, ...]] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)
    structs: Mapping[str, Collection[str] | None] = field(default_factory=dict)

    def extend(
        self,
        *,
        variables: Iterable[str] = (),
        fields: Mapping[str, Iterable[str]] | None = None,
        libraries: Iterable[Library] = (),
    ) -> Self:
        """A copy with more names. It is cheap unless it adds libraries.

        `fields` declares variables that have only the given fields. An overload replaces an earlier
        one with the same parameters.
        """
        declared = {name: frozenset(names) for name, names in (fields or {}).items()}
        scope = replace(
            self, variables=self.variables.union(variables, declared), fields={**self.fields, **declared}
        )
        for library in libraries:
            functions, methods = dict(scope.functions), dict(scope.methods)
            for overload in library.overloads:
                table = methods if overload.member else functions
                for name in filter(None, (overload.name, overload.also)):
                    kept = (old for old in table.get(name, ()) if old.params != overload.params)
                    table[name] = (*kept, overload)
            scope = replace(
                scope,
                functions=functions,
                methods=methods,
                constants={**scope.constants, **library.constants},
                structs={**scope.structs, **library.structs},
            )
        return scope
