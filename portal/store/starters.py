"""A small working document of each kind, to begin from."""

from collections.abc import Collection
from datetime import timedelta
from string import Template

from django.utils import timezone

from admission.documents.kinds import Role
from admission.documents.reader import read_text
from admission.releases.document_kinds import identify, kind_of
from admission.releases.families import FAMILIES
from portal.people.access import Access


def starters(access: Access, roles: Collection[Role]) -> dict[str, str]:
    """Texts by title, which is the comment that each begins with. Only those that this person could save."""
    texts = (family.starters.read_text() for family in FAMILIES if family.starters)
    text = Template("---\n".join(texts)).substitute(
        namespace=min(access.namespaces or ["default"]),
        ends=timezone.now().date() + timedelta(days=30),
    )
    found = {}
    for document in sorted(read_text(text).documents, key=lambda one: kind_of(one).role is Role.EXCEPTION):
        role = kind_of(document).role
        if role in roles and access.can_write(role, identify(document).namespace):
            title, _, body = document.text.partition("\n")
            found[title.removeprefix("# ")] = body
    return found
