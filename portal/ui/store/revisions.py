"""Every revision, including those of documents that have been removed."""

from django.contrib import admin
from django.template.loader import render_to_string
from django.utils.html import format_html

from portal.store.diffs import revision_diff
from portal.store.models import Revision
from portal.ui.read_only_admin import ReadOnlyAdmin


class RevisionAdmin(ReadOnlyAdmin):
    list_display = ("subject", "number", "author", "created_at")
    list_select_related = ("entry",)
    search_fields = ("entry__name",)
    fields = (*list_display, "changes", "document")

    @admin.display(description="Of", ordering="entry__name")
    def subject(self, revision: Revision) -> str:
        return str(revision.entry)

    @admin.display
    def changes(self, revision: Revision) -> str:
        before = Revision.objects.filter(entry=revision.entry, number=revision.number - 1).first()
        return render_to_string("store/diff.html", {"lines": revision_diff(before, revision)})

    @admin.display
    def document(self, revision: Revision) -> str:
        return format_html('<pre class="gh-code">{}</pre>', revision.text or "Removed.")
