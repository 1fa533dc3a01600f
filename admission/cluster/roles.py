"""Which roles are bound to a user."""

from collections import defaultdict

from admission.cluster.door import Door
from admission.cluster.queries import Roles
from admission.kube.review import Review
from admission.kube.service_accounts import account_username
from admission.values import JsonObject, dig, dig_list


class BoundRoles:
    """An index of bindings by subject. As in Kyverno, a ClusterRole counts however it is bound."""

    def __init__(self, bindings: list[JsonObject], cluster_bindings: list[JsonObject]) -> None:
        self._sources = (bindings, cluster_bindings)
        self._bound: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
        for binding in (*bindings, *cluster_bindings):
            namespace, role = dig(binding, "metadata", "namespace"), binding["roleRef"]
            name = f"{namespace}:{role['name']}" if role["kind"] == "Role" else role["name"]
            for subject in dig_list(binding, "subjects"):
                self._bound[_who(subject, namespace)].add((role["kind"], name))

    def is_of(self, bindings: list[JsonObject], cluster_bindings: list[JsonObject]) -> bool:
        return self._sources[0] is bindings and self._sources[1] is cluster_bindings

    def answer(self, query: Roles) -> JsonObject:
        subjects = (("User", query.username), *(("Group", group) for group in query.groups))
        bound = sorted({role for subject in subjects for role in self._bound.get(subject, ())})
        return {
            "roles": [name for kind, name in bound if kind == "Role"],
            "clusterRoles": [name for kind, name in bound if kind == "ClusterRole"],
        }


def _who(subject: JsonObject, namespace: str) -> tuple[str, str]:
    if subject["kind"] == "ServiceAccount":
        return "User", account_username(subject.get("namespace") or namespace, subject["name"])
    return subject["kind"], subject["name"]


def roles_of(review: Review, door: Door) -> JsonObject:
    """The `roles` and `clusterRoles` of whoever asks."""
    groups = tuple(map(str, dig_list(review.user, "groups")))
    if not review.username and not groups and review.given is None:
        return {"roles": [], "clusterRoles": []}
    roles: JsonObject = door.ask(Roles(review.username, groups))
    return roles
