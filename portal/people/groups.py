"""From an identity provider's groups to a role and namespaces."""

from collections.abc import Collection
from typing import NamedTuple

from django.conf import settings

from admission.base.errors import Invalid, PolicyError
from admission.documents.yaml import load_value
from portal.people.models import Role
from portal.people.users import check_role, split_namespaces

VARIABLE = "GATEHOUSE_OIDC_GROUPS"
_EXAMPLE = 'write it as {platform: administrator, shop-devs: "author in shop, shop-test"}'


class Grant(NamedTuple):
    role: str
    namespaces: list[str]


def check_settings() -> None:
    if not settings.OIDC_ISSUER:
        return
    if not settings.OIDC_CLIENT_ID:
        raise PolicyError("it is not set", fix="give the provider's id for Gatehouse").at(
            "GATEHOUSE_OIDC_CLIENT_ID"
        )
    _grants()


def grant_for(groups: Collection[str]) -> Grant:
    """The highest role, in the namespaces of the groups that give it. A lower role never widens it."""
    held = [grant for group, grant in _grants().items() if group in groups]
    if not held:
        return Grant("", [])
    role = max((grant.role for grant in held), key=Role.values.index)
    reaches = [grant.namespaces for grant in held if grant.role == role]
    return Grant(role, sorted(set().union(*reaches)) if all(reaches) else [])


def _grants() -> dict[str, Grant]:
    try:
        mapping = load_value(settings.OIDC_GROUPS)
        if not (mapping and isinstance(mapping, dict)):
            raise PolicyError("it maps no group to a role", fix=_EXAMPLE)
        return {group: _grant(group, text) for group, text in mapping.items()}
    except PolicyError as error:
        raise error.at(VARIABLE) from None


def _grant(group: str, text: object) -> Grant:
    match split_namespaces(text) if isinstance(text, str) else None:
        case [role]:
            grant = Grant(role, [])
        case [role, "in", *namespaces] if namespaces:
            grant = Grant(role, namespaces)
        case _:
            raise PolicyError("this is no role", fix=_EXAMPLE, path=(group,))
    try:
        check_role(*grant)
    except Invalid as invalid:
        raise invalid.errors[0].below(group) from None
    return grant
