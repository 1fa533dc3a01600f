"""Users' labels and groups' members, which no request tells: from a config, or from OpenShift's API."""

from pydantic import Field

from admission.cluster.door import Door
from admission.cluster.queries import Get, Read
from admission.documents.schema import Spec
from admission.kube.selectors import labels_of
from admission.plugins.kit.openshift import ask_api
from admission.values import JsonObject, dig_list

_API = "user.openshift.io/v1"
_FIX = "on a cluster without that API, describe users and groups under `directory` in the step's config"

USERS = Read(_API, "users")
GROUPS = Read(_API, "groups")


class User(Spec):
    labels: dict[str, str] = Field(default_factory=dict, description="As on a User object.")


class Group(Spec):
    labels: dict[str, str] = Field(default_factory=dict, description="As on a Group object.")
    users: tuple[str, ...] = Field((), description="The members' names.")


class Directory(Spec):
    users: dict[str, User] = Field(default_factory=dict, description="By name. Others have no labels.")
    groups: dict[str, Group] = Field(default_factory=dict, description="By name.")


def find_user(name: str, directory: Directory | None, door: Door) -> User | None:
    if directory is not None:
        return directory.users.get(name) or User()
    found = _fetch(USERS, name, door)
    return User(labels=labels_of(found)) if found else None


def find_group(name: str, directory: Directory | None, door: Door) -> Group | None:
    if directory is not None:
        return directory.groups.get(name)
    found = _fetch(GROUPS, name, door)
    return Group(labels=labels_of(found), users=tuple(dig_list(found, "users"))) if found else None


def _fetch(read: Read, name: str, door: Door) -> JsonObject | None:
    found: JsonObject | None = ask_api(door, Get(_API, read.resource, "", name), _FIX)
    return found
