"""What the pages of policies, exceptions and chains share: they all save through `drafts`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from unfold.admin import ModelAdmin
from unfold.widgets import UnfoldAdminTextareaWidget

from admission.documents.document import Document
from admission.documents.yaml import load_value
from admission.errors import Invalid, PolicyError
from admission.registry import identify
from admission.values import Json
from portal.people.access import access_of, local_access
from portal.store.drafts import remove_entries, save_documents
from portal.store.models import Entry, ReleaseItem
from portal.store.releases import live_number


def code_widget(rows: int) -> forms.Widget:
    widget: forms.Widget = UnfoldAdminTextareaWidget(
        {"rows": rows, "class": "gh-code", "spellcheck": "false"}
    )
    return widget


@contextmanager
def as_form_errors() -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        raise forms.ValidationError(str(error)) from None
    except Invalid as invalid:
        raise forms.ValidationError([str(error) for error in invalid.errors]) from None


def yaml_value(text: str) -> Json:
    try:
        return load_value(text)
    except PolicyError as error:
        raise forms.ValidationError(f"line {error.line}: {error}") from None


class EntryForm(forms.ModelForm[Any]):
    base = forms.IntegerField(required=False, widget=forms.HiddenInput)
    """The revision that the author started from."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.documents: list[Document] = []
        if self.instance.draft:
            self.initial["base"] = self.instance.draft.number

    def accept(self, document: Document, *more: Document) -> None:
        """Tries the save and takes it back, so that the form refuses exactly what saving would."""
        with as_form_errors():
            try:
                self._check_identity(document)
            except PolicyError as error:
                raise document.locate(error) from None
            with transaction.atomic():
                save_documents([document, *more], author=local_access())
                transaction.set_rollback(True)
        self._check_base()
        self.documents = [document, *more]

    def _check_identity(self, document: Document) -> None:
        identity = identify(document)
        if self.instance.pk and identity != self.instance.identity:
            fix = f"keep it, or add {identity} as a new one"
            raise PolicyError(
                f"this page is for {self.instance.identity}", fix=fix, path=("metadata", "name")
            )
        if not self.instance.pk and type(self.instance).objects.filter(**identity._asdict()).exists():
            raise PolicyError(
                "it exists already", fix="edit that one, or rename this", path=("metadata", "name")
            )

    def _check_base(self) -> None:
        draft, base = self.instance.draft, self.cleaned_data.get("base")
        if draft and base and base != draft.number:
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data["base"] = draft.number  # type: ignore[index]
            raise forms.ValidationError(
                f"{draft.author or 'Someone'} saved revision {draft.number} while you were editing. "
                "Your text is kept here; compare it with theirs in the history, and save again to replace it."
            )


class EntryAdmin(ModelAdmin):  # type: ignore[misc]
    search_fields = ("name", "namespace")
    actions = None

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        live = ReleaseItem.objects.filter(release_id=live_number(), revision__entry=OuterRef("pk"))
        same = live.filter(
            revision__text=OuterRef("draft__text"), revision__settings=OuterRef("draft__settings")
        )
        entries: QuerySet[Any] = (
            super().get_queryset(request).annotate(is_live=Exists(live), is_published=Exists(same))
        )
        return entries

    @admin.display(description="State")
    def state(self, entry: Any) -> str:
        return "live" if entry.is_published else "changed since publishing" if entry.is_live else "draft"

    @admin.display(description="Revision")
    def revision(self, entry: Entry) -> int:
        return entry.draft.number if entry.draft else 0

    def save_model(self, request: HttpRequest, obj: Entry, form: EntryForm, change: bool) -> None:
        saved = save_documents(form.documents, author=access_of(request.user))
        obj.pk = saved.entries[0].pk
        obj.refresh_from_db()
        for warning in saved.warnings:
            messages.warning(request, str(warning))
        if not saved.unchanged:
            messages.info(request, "This is a draft. It takes effect when you publish it, under Releases.")

    def save_related(self, request: HttpRequest, form: EntryForm, formsets: Any, change: bool) -> None:
        """A chain's steps were saved with its document."""

    def construct_change_message(self, request: HttpRequest, form: EntryForm, *_: Any, **__: Any) -> str:
        return f"Saved revision {form.instance.draft.number}."

    def get_deleted_objects(self, objs: Sequence[Entry], request: HttpRequest) -> tuple[Any, ...]:
        try:
            with transaction.atomic():
                remove_entries([Entry.objects.get(pk=entry.pk) for entry in objs], author=local_access())
                transaction.set_rollback(True)
        except Invalid as invalid:
            return [], {}, set(), [f"{error.place} names it; take it out first" for error in invalid.errors]
        return [f"{entry}, once you publish its removal. Its history stays." for entry in objs], {}, set(), []

    def delete_model(self, request: HttpRequest, obj: Entry) -> None:
        remove_entries([obj], author=access_of(request.user))

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return redirect(reverse("admin:store_revision_changelist", query={"entry": object_id}))
