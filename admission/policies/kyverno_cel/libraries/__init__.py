"""Kyverno's CEL libraries. Lookups, the clock and random values all come through the activation's door."""

from admission.cluster.queries import Read
from admission.languages.cel import CallSite, Environment
from admission.languages.kubernetes_cel.compiler import ADMISSION, Compiler
from admission.policies.kyverno_cel.libraries import data, global_context, http, images, resources, times

KYVERNO = ADMISSION.extend(libraries=[each.library for each in (data, http, images, resources, times)])
"""What exceptions can name. Policies have more: see `environment_for`."""

_CLUSTER_WIDE = KYVERNO.extend(
    fields={"exceptions": ("allowedImages", "allowedValues")}, libraries=[global_context.library]
)
_NAMESPACED = _CLUSTER_WIDE.extend(libraries=[resources.namespaced_library, images.namespaced_library])


def environment_for(namespace: str) -> Environment:
    """For a policy of this namespace, or of none."""
    return _NAMESPACED if namespace else _CLUSTER_WIDE


def calls_of(compiler: Compiler) -> list[CallSite]:
    return [call for program in compiler.programs for call in program.calls]


def reads_of(compiler: Compiler, namespace: str) -> frozenset[Read]:
    return compiler.reads.union(resources.reads(calls_of(compiler), namespace))


def hosts_of(compiler: Compiler) -> frozenset[str]:
    calls = calls_of(compiler)
    return frozenset((*http.hosts(calls), *images.hosts(calls)))
