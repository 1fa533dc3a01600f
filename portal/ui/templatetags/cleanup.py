"""`{% load cleanup %}{% deletion_preview proposal access %}` shows what drafts would delete, if anything."""

from typing import Any

from django import template

from portal.cleanup.previews import preview_of
from portal.people.access import Access
from portal.store.proposals import Proposal

register = template.Library()


@register.inclusion_tag("cleanup/preview.html")
def deletion_preview(proposal: Proposal, access: Access) -> dict[str, Any]:
    return {"job": preview_of(proposal, access)}
