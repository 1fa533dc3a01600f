"""Policies and exceptions, edited as YAML."""

from typing import Any

from django import forms
from django.contrib import admin
from unfold.widgets import UnfoldAdminSelectWidget

from admission.documents.document import Document
from admission.documents.reader import read_text
from admission.documents.yaml import dump_value
from admission.errors import Invalid, PolicyError
from admission.registry import Role, identify, kind_of
from admission.values import Json
from portal.store.contents import settings_body
from portal.store.models import FAILURE_POLICIES, MODES, Entry
from portal.store.pages.entries import EntryAdmin, EntryForm, as_form_errors, code_widget, yaml_value

AS_WRITTEN = [("", "as the document says")]


class DocumentForm(EntryForm):
    roles: tuple[Role, ...] = (Role.EXCEPTION,)

    text = forms.CharField(label="YAML", strip=False, widget=code_widget(28))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.draft:
            self.initial["text"] = self.instance.draft.text

    def clean_text(self) -> Document:
        contents = read_text(self.cleaned_data["text"])
        with as_form_errors():
            if contents.errors:
                raise Invalid(contents.errors)
            if (count := len(contents.documents) + contents.others) != 1 or contents.others:
                fix = "give one Kubernetes document here; `gatehouse import` takes several"
                raise PolicyError(f"the text holds {count} documents", fix=fix)
            document = contents.documents[0]
            try:
                identify(document)
                if kind_of(document).role not in self.roles:
                    raise PolicyError("this kind has a page of its own", fix="add it there", path=("kind",))
            except PolicyError as error:
                raise document.locate(error) from None
        return document

    def clean(self) -> None:
        if not self.errors:
            self.accept(self.cleaned_data["text"], *self.beside(self.cleaned_data["text"]))

    def beside(self, document: Document) -> list[Document]:
        return []


class PolicyForm(DocumentForm):
    roles = (Role.POLICY, Role.COMPANION)

    mode = forms.ChoiceField(
        choices=AS_WRITTEN + MODES,
        required=False,
        widget=UnfoldAdminSelectWidget,
        help_text="Overrides every rule. A chain step's own mode comes first.",
    )
    namespace_modes = forms.CharField(
        required=False, widget=code_widget(3), help_text="A line for each, such as team-*: warn"
    )
    failure_policy = forms.ChoiceField(
        choices=AS_WRITTEN + FAILURE_POLICIES, required=False, widget=UnfoldAdminSelectWidget
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.stored = self.instance.draft.settings if self.instance.draft else {}
        modes = self.stored.get("namespaceModes")
        self.initial["mode"] = self.stored.get("mode")
        self.initial["namespace_modes"] = dump_value(modes) if modes else ""
        self.initial["failure_policy"] = self.stored.get("failurePolicy")

    def clean_namespace_modes(self) -> Json:
        return yaml_value(self.cleaned_data["namespace_modes"])

    def beside(self, document: Document) -> list[Document]:
        data = self.cleaned_data
        fields = {
            "mode": data["mode"],
            "namespaceModes": data["namespace_modes"],
            "failurePolicy": data["failure_policy"],
            "chained": self.stored.get("chained"),
        }
        settings = {key: value for key, value in fields.items() if value}
        if kind_of(document).role is Role.POLICY:
            return [Document(settings_body(identify(document), settings))]
        if settings:
            raise forms.ValidationError(
                f"A {document.kind} is no step; leave the modes and failure policy empty."
            )
        return []


class ExceptionAdmin(EntryAdmin):
    form = DocumentForm
    fields: tuple[str, ...] = ("text", "base")
    list_display: tuple[str, ...] = ("name", "kind", "namespace", "revision", "state")
    list_filter = ("kind",)


class PolicyAdmin(ExceptionAdmin):
    form = PolicyForm
    fields = ("text", "mode", "namespace_modes", "failure_policy", "base")
    list_display = ("name", "kind", "namespace", "stored_mode", "revision", "state")

    @admin.display(description="Mode")
    def stored_mode(self, entry: Entry) -> str | None:
        return entry.draft.settings.get("mode") if entry.draft else None
