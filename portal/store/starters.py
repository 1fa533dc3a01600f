"""A small working document of each kind, to begin from."""

from collections.abc import Collection
from datetime import timedelta
from pathlib import Path
from string import Template

from django.utils import timezone

from admission.documents.reader import read_text
from admission.releases.document_kinds import Role, identify, kind_of
from portal.people.access import Access


def starters(access: Access, roles: Collection[Role]) -> dict[str, str]:
    """Texts by title, which is the comment that each begins with. Only those that this person could save."""
    text = Template(Path(__file__).with_name("starters.yaml").read_text()).substitute(
        namespace=min(access.namespaces or ["default"]),
        ends=timezone.now().date() + timedelta(days=30),
    )
    found = {}
    for document in read_text(text).documents:
        role = kind_of(document).role
        if role in roles and access.can_write(role, identify(document).namespace):
            title, _, body = document.text.partition("\n")
            found[title.removeprefix("# ")] = body
    return found
