"""What a policy fills in where a pod is silent."""

from collections.abc import Iterator

from admission.kube.pod_security.model import Part, Pod
from admission.plugins.kit.constraints.fields import CommonFields
from admission.plugins.kit.constraints.profiles import app_armor_of, as_field
from admission.plugins.kit.constraints.terms import Terms, effective
from admission.values import Json, JsonObject, Path, dig_list, dig_map

Default = tuple[Path, Json]


def pod_defaults(pod: Pod, terms: Terms) -> Iterator[Default]:
    group = terms.supplemental_groups.default
    wanted = {
        "fsGroup": terms.fs_groups.default,
        "supplementalGroups": None if group is None else [group],
        "seLinuxOptions": None if terms.se_linux is None else dict(terms.se_linux),
        "seccompProfile": as_field(terms.seccomp.default) if terms.seccomp.default else None,
    }
    for name, value in wanted.items():
        if value is not None and pod.own.context.get(name) in (None, []):
            yield ("spec", "securityContext", name), value
    if terms.runtime_classes.default and not pod.spec.get("runtimeClassName"):
        yield ("spec", "runtimeClassName"), terms.runtime_classes.default


def container_defaults(pod: Pod, container: Part, terms: Terms, is_new: bool) -> Iterator[Default]:
    uid = effective(pod, container, "runAsUser")[1]
    uid = terms.users.default if uid is None else uid
    # The mark restricts nothing that the UID does not, so a container that exists may lack it.
    is_marked = terms.marks_non_root and is_new and type(uid) is int and uid > 0
    wanted = {
        "runAsUser": terms.users.default,
        "runAsGroup": terms.groups.default,
        "runAsNonRoot": is_marked or (terms.non_root and uid is None) or None,
        "readOnlyRootFilesystem": terms.common.read_only_root_filesystem or None,
        "allowPrivilegeEscalation": _escalation(container, terms.common),
    }
    path = (*container.path, "securityContext")
    for name, value in wanted.items():
        if value is not None and effective(pod, container, name)[1] is None:
            yield (*path, name), value
    if terms.app_armor.default and not app_armor_of(pod, container):
        yield (*path, "appArmorProfile"), as_field(terms.app_armor.default)
    if capabilities := _changed_capabilities(dig_map(container.context, "capabilities"), terms.common):
        yield (*path, "capabilities"), capabilities


def _escalation(container: Part, common: CommonFields) -> bool | None:
    if not common.allow_privilege_escalation:
        return False
    # The apiserver refuses `false` beside either of these.
    added = dig_list(container.context, "capabilities", "add")
    if container.context.get("privileged") or "CAP_SYS_ADMIN" in added:
        return None
    return common.default_allow_privilege_escalation


def _changed_capabilities(own: JsonObject, common: CommonFields) -> JsonObject | None:
    add, drop = (set(map(str, dig_list(own, key))) for key in ("add", "drop"))
    wanted = {
        "add": add | (set(common.default_add_capabilities) - drop),
        "drop": drop | set(common.required_drop_capabilities),
    }
    if wanted == {"add": add, "drop": drop}:
        return None
    return {key: sorted(names) for key, names in wanted.items() if names}
