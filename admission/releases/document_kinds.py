"""Which kinds of document Gatehouse takes, and the one way to check and compile any of them."""

import difflib
import pkgutil
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from admission.base.errors import Dispensable, Invalid, PolicyError, UnknownField, suggest
from admission.documents.document import Document
from admission.documents.identity import Identity
from admission.documents.kinds import API_VERSION as API_VERSION
from admission.documents.kinds import GROUP as GROUP
from admission.documents.kinds import Role as Role
from admission.engine.compiled import Compiled as Compiled
from admission.kube.dns import DNS_LABEL
from admission.values import Json, Path, dig, with_value, without

_NAME = re.compile(r"[A-Za-z0-9]([-\w.:]{0,251}[A-Za-z0-9])?", re.ASCII)
_NAMESPACE = re.compile(DNS_LABEL)


@dataclass(frozen=True)
class Kind:
    role: Role
    versions: tuple[str, ...]
    compiler: str
    """A function of a Document, imported on first use. Its errors carry paths from the document's root."""
    namespaced: bool = False


def _kinds(group: str, family: str, versions: str, *rows: tuple[str, Role, str, bool]) -> dict[Any, Kind]:
    return {
        (group, kind): Kind(role, tuple(versions.split()), f"admission.{family}{compiler}", namespaced)
        for kind, role, compiler, namespaced in rows
    }


_PLUGIN_OBJECT = "admission.releases.plugin_objects:compile_object"

KINDS: dict[tuple[str, str], Kind] = {
    **_kinds(
        GROUP,
        "",
        "v1",
        ("Chain", Role.CHAIN, "releases.chains:compile_chain", False),
        ("PolicySettings", Role.SETTINGS, "releases.chains:compile_settings", False),
        ("Exception", Role.EXCEPTION, "releases.exceptions:compile_exception", False),
        ("Exclusions", Role.EXCEPTION, "releases.exclusions:compile_exclusions", False),
    ),
    **_kinds(
        "kyverno.io",
        "policies.kyverno.",
        "v1 v2beta1",
        ("ClusterPolicy", Role.POLICY, "policy:compile_policy", False),
        ("Policy", Role.POLICY, "policy:compile_policy", True),
    ),
    **_kinds(
        "kyverno.io",
        "policies.kyverno.",
        "v2 v2beta1 v2alpha1",
        ("PolicyException", Role.EXCEPTION, "exception:compile_exception", True),
        ("GlobalContextEntry", Role.COMPANION, "global_context:compile_entry", False),
    ),
    **_kinds(
        "admissionregistration.k8s.io",
        "policies.native.",
        "v1 v1beta1 v1alpha1",
        ("ValidatingAdmissionPolicy", Role.POLICY, "validating:compile_policy", False),
        ("ValidatingAdmissionPolicyBinding", Role.COMPANION, "binding:compile_binding", False),
        ("MutatingAdmissionPolicy", Role.POLICY, "mutating:compile_policy", False),
        ("MutatingAdmissionPolicyBinding", Role.COMPANION, "binding:compile_binding", False),
    ),
    **_kinds(
        "policies.kyverno.io",
        "policies.kyverno_cel.",
        "v1 v1beta1 v1alpha1",
        ("ValidatingPolicy", Role.POLICY, "validating:compile_policy", False),
        ("NamespacedValidatingPolicy", Role.POLICY, "validating:compile_policy", True),
        ("MutatingPolicy", Role.POLICY, "mutating:compile_policy", False),
        ("NamespacedMutatingPolicy", Role.POLICY, "mutating:compile_policy", True),
        ("GeneratingPolicy", Role.POLICY, "generating:compile_policy", False),
        ("NamespacedGeneratingPolicy", Role.POLICY, "generating:compile_policy", True),
        ("ImageValidatingPolicy", Role.POLICY, "image_validating:compile_policy", False),
        ("NamespacedImageValidatingPolicy", Role.POLICY, "image_validating:compile_policy", True),
        ("PolicyException", Role.EXCEPTION, "exception:compile_exception", True),
    ),
    **{
        (group, kind): Kind(Role.COMPANION, (version,), _PLUGIN_OBJECT, namespaced)
        for group, version, kind, namespaced in (
            ("security.openshift.io", "v1", "SecurityContextConstraints", False),
            ("quota.openshift.io", "v1", "ClusterResourceQuota", False),
            ("authorization.openshift.io", "v1", "RoleBindingRestriction", True),
            # OpenShift 3 also served those three with no group.
            ("", "v1", "SecurityContextConstraints", False),
            ("", "v1", "ClusterResourceQuota", False),
            ("", "v1", "RoleBindingRestriction", True),
            ("policy", "v1beta1", "PodSecurityPolicy", False),
            ("extensions", "v1beta1", "PodSecurityPolicy", False),
            ("settings.k8s.io", "v1alpha1", "PodPreset", True),
        )
    },
}

_POLICY_GROUPS = {
    GROUP,
    "kyverno.io",
    "policies.kyverno.io",
    "json.kyverno.io",
    "templates.gatekeeper.sh",
    "constraints.gatekeeper.sh",
    "mutations.gatekeeper.sh",
    "policies.kubewarden.io",
    "policy.jspolicy.com",
    "policy.sigstore.dev",
}
_NOT_POLICIES = {"UpdateRequest", "AdmissionReport", "BackgroundScanReport"}


def is_policy(document: Document) -> bool:
    """Whether the author meant this to act on requests. Skipping such a document would be a silent hole."""
    group, kind = document.group, document.kind
    if (group, kind) in KINDS or (group in _POLICY_GROUPS and kind not in _NOT_POLICIES):
        return True
    groups = [known for known, known_kind in KINDS if known_kind == kind]
    if not groups:
        return group == "admissionregistration.k8s.io" and "Policy" in kind
    # `kind: Policy` with `apiVersion: v1` is the scheduler's; other groups reuse these names too.
    if document.api_version == "v1" and kind == "Policy":
        return dig(document.body, "spec", "rules") is not None
    return not group or bool(difflib.get_close_matches(group.lower(), groups, cutoff=0.85))


def kind_of(document: Document) -> Kind:
    group, name = document.group, document.kind
    if kind := KINDS.get((group, name)):
        if document.version not in kind.versions:
            fix = f"use {group}/{kind.versions[0]}"
            raise PolicyError(f"{name} has no version {document.version!r}", fix=fix, path=("apiVersion",))
        return kind
    if versions := [f"{g}/{kind.versions[0]}" for (g, n), kind in KINDS.items() if n == name]:
        cause = f"{name} is not a kind of {document.api_version!r}" if group else "the API group is missing"
        raise PolicyError(cause, fix=f"use {' or '.join(versions)}", path=("apiVersion",))
    names = {n for _, n in KINDS}
    if not name:
        raise PolicyError("the document has no kind", fix=suggest("", names), path=("kind",))
    fix = "leave it out, and keep it on the engine that runs it now"
    if group.endswith("gatekeeper.sh"):
        fix = "Rego is not run; rewrite it as a ValidatingAdmissionPolicy, or leave it out"
    elif not name.endswith(("CleanupPolicy", "DeletingPolicy")):
        fix = suggest(name, names)
    raise PolicyError(
        f"the kind {name} of {document.api_version!r} is not supported", fix=fix, path=("kind",)
    )


def identify(document: Document) -> Identity:
    """As with kubectl, a namespaced kind defaults to `default`, and other kinds have no namespace."""
    namespaced = kind_of(document).namespaced
    if not _NAME.fullmatch(document.name):
        cause = f"{document.name[:80]!r} is not a valid name" if document.name else "the name is missing"
        fix = "give text of at most 253 letters, digits, dots and dashes"
        raise PolicyError(cause, fix=fix, path=("metadata", "name"))
    namespace = (dig(document.body, "metadata", "namespace") or "default") if namespaced else ""
    if namespaced and not (type(namespace) is str and _NAMESPACE.fullmatch(namespace)):
        fix = "give text of at most 63 lower-case letters, digits and dashes"
        raise PolicyError(f"{namespace!r} is not a valid namespace", fix=fix, path=("metadata", "namespace"))
    return Identity(document.group, document.kind, namespace, document.name)


def compile_document(document: Document, *, lenient: bool = False) -> Compiled:
    """Raises Invalid, with each mistake placed. With `lenient`, a Dispensable one is only a warning."""
    try:
        return _compile(document)
    except (PolicyError, Invalid) as problem:
        errors = problem.errors if isinstance(problem, Invalid) else (problem,)
    located = [document.locate(error) for error in errors]
    if lenient and all(isinstance(error, Dispensable) for error in errors):
        body = document.body
        for error in reversed(errors):  # so that dropping an item moves none of the others
            body = _drop(body, error.path)
        if body != document.body:
            pruned = replace(document, body=body, warnings=(*document.warnings, *located))
            try:
                return compile_document(pruned, lenient=True)
            except Invalid as rest:
                located += rest.errors
    raise Invalid(located)


def mistakes_in(documents: Iterable[Document]) -> Iterator[PolicyError]:
    for document in documents:
        try:
            compile_document(document)
        except Invalid as invalid:
            yield from invalid.errors


def _compile(document: Document) -> Compiled:
    identity, kind = identify(document), kind_of(document)
    fields = ("apiVersion", "kind", "metadata", "spec", "status")
    unknown = [key for key in document.body if key not in fields]
    # Some of the plugins' objects have no `spec`, and check their own top level.
    if unknown and kind.compiler != _PLUGIN_OBJECT:
        raise Invalid(
            UnknownField(f"there is no field {k!r}", fix=suggest(k, fields), path=(k,)) for k in unknown
        )
    value = pkgutil.resolve_name(kind.compiler)(document)
    warnings = (*document.warnings, *map(document.locate, value.warnings))
    return Compiled(document, identity, kind.role, value, warnings)


def _drop(body: Json, path: Path) -> Json:
    parent = body
    try:
        for part in path[:-1]:
            parent = parent[part]
        if type(position := path[-1]) is int:
            return with_value(body, path[:-1], parent[:position] + parent[position + 1 :])
        return with_value(body, path[:-1], without(parent, str(path[-1])))
    except (LookupError, TypeError, AttributeError):
        return body  # the field lies inside embedded text
