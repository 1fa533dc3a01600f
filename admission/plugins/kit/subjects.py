"""Users and groups that a config names."""

from pydantic import Field

from admission.documents.schema import Spec
from admission.values import JsonObject, dig_list


class Subjects(Spec):
    users: tuple[str, ...] = Field((), description="Users that need no RBAC right, by exact name.")
    groups: tuple[str, ...] = Field((), description="Groups that need no RBAC right, by exact name.")

    def include(self, user: JsonObject) -> bool:
        """`user` is a request's `userInfo`."""
        return user.get("username") in self.users or any(g in self.groups for g in dig_list(user, "groups"))
