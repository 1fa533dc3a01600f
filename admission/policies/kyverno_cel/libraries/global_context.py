"""Kyverno's global context library, which reads a release's GlobalContextEntries."""

from collections.abc import Iterable, Mapping

from admission.base.errors import LookupFailed
from admission.languages.cel import CallSite, Library
from admission.languages.kubernetes_cel.activation import Activation
from admission.policies.kyverno.global_entry import GlobalEntry
from admission.policies.kyverno_cel.libraries.expectations import expectations_of
from admission.values import Json

ENTRIES = "global entries"
"""The activation's key for the entries by name. No expression can spell it."""

library = Library()


def _full_name(name: str, projection: str = "") -> str:
    return f"{name}.{projection}" if projection else name


@library.function("globalContext.Get", str, variables=True, also="globalContext.get")
@library.function("globalContext.Get", str, str, variables=True, also="globalContext.get")
def get(activation: Activation, name: str, projection: str = "") -> Json:
    entries: Mapping[str, GlobalEntry] = activation.get(ENTRIES, {})
    if (entry := entries.get(_full_name(name, projection))) is None:
        if name not in entries and expectations_of(activation).nulls:
            return None
        raise LookupFailed(f"there is no GlobalContextEntry {_full_name(name, projection)!r}")
    return entry.load(activation.door)


def names(calls: Iterable[CallSite]) -> set[str]:
    """The entries and projections that are read; `*` for one that is only known per request."""
    return {
        _full_name(*call.args) if all(type(arg) is str for arg in call.args) else "*"
        for call in calls
        if call.function == "globalContext.Get"
    }
