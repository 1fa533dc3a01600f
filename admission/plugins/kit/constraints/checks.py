"""Where a pod breaks a policy's terms. The policy's defaults have been filled in already."""

from collections.abc import Iterable, Iterator, Mapping

from admission.kube.pod_security.baseline import SYSCTL_SINCE
from admission.kube.pod_security.model import Part, Pod, items
from admission.plugins.kit.constraints.fields import Range
from admission.plugins.kit.constraints.profiles import app_armor_of, name_of
from admission.plugins.kit.constraints.terms import Choice, Ids, Terms, effective
from admission.plugins.kit.constraints.volumes import check_volumes
from admission.rule import Violation
from admission.values import Json, dig, dig_list, format_path

_SWAP_SEPARATORS = str.maketrans("./", "/.")


def violations(pod: Pod, terms: Terms) -> list[Violation]:
    found = [*_of_pod(pod, terms), *check_volumes(pod, terms), *_sysctls(pod, terms)]
    for container in pod.containers:
        found += (
            *_identity(pod, container, terms),
            *_powers(container, terms),
            *_ports(pod, container, terms),
        )
    # Containers that inherit a bad value all point at the pod's field.
    return list(dict.fromkeys(found))


def _of_pod(pod: Pod, terms: Terms) -> Iterator[Violation]:
    own = pod.own
    for name, allowed in terms.host_namespaces.items():
        if pod.spec.get(name) and not allowed:
            yield Violation(f"{name} is not allowed", f"spec.{name}", "remove it")
    if terms.own_user_namespace and pod.spec.get("hostUsers") is not False:
        yield Violation("the pod needs its own user namespace", "spec.hostUsers", "set it to false")
    if runtime := pod.spec.get("runtimeClassName"):
        yield from _chosen("runtime class", runtime, terms.runtime_classes, "spec.runtimeClassName")
    yield from _id(own.context.get("fsGroup"), terms.fs_groups, own, "fsGroup")
    for index, group in enumerate(dig_list(own.context, "supplementalGroups")):
        yield from _id(group, terms.supplemental_groups, own, "supplementalGroups", index)
    yield from _se_linux(own, terms.se_linux)
    profile = name_of(own.context.get("seccompProfile"))
    if profile or terms.seccomp.allowed:
        yield from _chosen("seccomp profile", profile, terms.seccomp, _place(own, "seccompProfile"))


def _identity(pod: Pod, container: Part, terms: Terms) -> Iterator[Violation]:
    for name, ids in (("runAsUser", terms.users), ("runAsGroup", terms.groups)):
        owner, value = effective(pod, container, name)
        yield from _id(value, ids, owner, name)
    if terms.non_root:
        for name, root in (("runAsUser", 0), ("runAsNonRoot", False)):
            owner, value = effective(pod, container, name)
            if value == root:
                yield Violation("running as root is not allowed", _place(owner, name), "remove it")
    yield from _se_linux(container, terms.se_linux)
    if profile := name_of(container.context.get("seccompProfile")):
        yield from _chosen("seccomp profile", profile, terms.seccomp, _place(container, "seccompProfile"))
    profile = app_armor_of(pod, container)
    yield from _chosen("AppArmor profile", profile, terms.app_armor, _place(container, "appArmorProfile"))
    owner = container if dig(container.context, "windowsOptions", "hostProcess") is not None else pod.own
    if dig(owner.context, "windowsOptions", "hostProcess") and not terms.privileged:
        place = _place(owner, "windowsOptions", "hostProcess")
        yield Violation("a Windows host process is not allowed", place, "remove it")


def _powers(container: Part, terms: Terms) -> Iterator[Violation]:
    context, common = container.context, terms.common
    if context.get("privileged") and not terms.privileged:
        yield Violation("a privileged container is not allowed", _place(container, "privileged"), "remove it")
    if context.get("allowPrivilegeEscalation") and not common.allow_privilege_escalation:
        place = _place(container, "allowPrivilegeEscalation")
        yield Violation("privilege escalation is not allowed", place, "set it to false")
    if common.read_only_root_filesystem and not context.get("readOnlyRootFilesystem"):
        place = _place(container, "readOnlyRootFilesystem")
        yield Violation("the root filesystem must be read-only", place, "set it to true")
    allowed = Choice((*common.allowed_capabilities, *common.default_add_capabilities))
    for name in dig_list(context, "capabilities", "add"):
        yield from _chosen("capability", name, allowed, _place(container, "capabilities", "add"))
    if mount := context.get("procMount"):
        yield from _chosen("procMount", mount, terms.proc_mounts, _place(container, "procMount"))


def _ports(pod: Pod, container: Part, terms: Terms) -> Iterator[Violation]:
    for index, port in items(container.body, "ports"):
        # On the host's network, the apiserver makes a host port of every container port.
        number = port.get("hostPort") or (pod.spec.get("hostNetwork") and port.get("containerPort"))
        if number and not _within(number, terms.host_ports):
            place = format_path((*container.path, "ports", index, "hostPort"))
            yield Violation(f"the host port {number} is not allowed", place, _use(terms.host_ports))


def _sysctls(pod: Pod, terms: Terms) -> Iterator[Violation]:
    for index, sysctl in items(pod.own.context, "sysctls"):
        name = _dotted(str(sysctl.get("name")))
        is_allowed = name in SYSCTL_SINCE or _listed(name, terms.common.allowed_unsafe_sysctls)
        if not is_allowed or _listed(name, terms.common.forbidden_sysctls):
            place = _place(pod.own, "sysctls", index, "name")
            yield Violation(f"the sysctl {name!r} is not allowed", place, "remove it")


def _dotted(sysctl: str) -> str:
    """The kubelet takes `kernel/msgmax` for `kernel.msgmax`."""
    return sysctl.translate(_SWAP_SEPARATORS) if "/" in sysctl.partition(".")[0] else sysctl


def _listed(name: str, patterns: Iterable[str]) -> bool:
    return any(name.startswith(p[:-1]) if p.endswith("*") else name == p for p in map(_dotted, patterns))


def _se_linux(part: Part, wanted: Mapping[str, str] | None) -> Iterator[Violation]:
    if wanted is None or (options := part.context.get("seLinuxOptions")) is None:
        return
    for name in ("user", "role", "type", "level"):
        found, expected = str(dig(options, name) or ""), wanted.get(name, "")
        if _label_parts(found) != _label_parts(expected):
            fix = f"use {expected}" if expected else "remove it"
            yield Violation(
                f"the SELinux {name} {found!r} is not allowed", _place(part, "seLinuxOptions", name), fix
            )


def _label_parts(text: str) -> tuple[str, list[str]]:
    sensitivity, _, categories = text.partition(":")
    return sensitivity, sorted(categories.split(","))


def _id(value: Json, ids: Ids, part: Part, *keys: str | int) -> Iterator[Violation]:
    if ids.ranges and value is not None and not _within(value, ids.ranges):
        yield Violation(f"the ID {value} is not allowed", _place(part, *keys), _use(ids.ranges))


def _chosen(what: str, name: Json, choice: Choice, place: str) -> Iterator[Violation]:
    if not choice.allows(name):
        cause = f"the {what} {name!r} is not allowed" if name else f"the {what} must be set"
        yield Violation(cause, place, _use(choice.allowed))


def _within(number: Json, ranges: Iterable[Range]) -> bool:
    return type(number) is int and any(one.min <= number <= one.max for one in ranges)


def _use(allowed: Iterable[object]) -> str:
    listed = " or ".join(map(str, allowed))
    return f"use {listed}" if listed else "remove it"


def _place(part: Part, *keys: str | int) -> str:
    return format_path((*part.path, "securityContext", *keys))
