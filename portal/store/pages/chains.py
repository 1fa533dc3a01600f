"""A chain, edited as a form with a row for each step."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from unfold.admin import StackedInline
from unfold.widgets import UnfoldAdminIntegerFieldWidget, UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from admission.catalogue import catalogue
from admission.documents.document import Document
from admission.documents.yaml import dump_value
from admission.registry import API_VERSION
from admission.values import Json, JsonObject, dig_map
from portal.store.models import Chain, Step
from portal.store.pages.entries import EntryAdmin, EntryForm, code_widget, yaml_value


def _given(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value not in (None, "", {})}


class ChainForm(EntryForm):
    description = forms.CharField(required=False, widget=UnfoldAdminTextInputWidget)
    priority = forms.IntegerField(
        required=False, widget=UnfoldAdminIntegerFieldWidget, help_text="The lowest runs first; 0 by default."
    )
    scope = forms.CharField(
        required=False,
        widget=code_widget(4),
        help_text="YAML: rules, namespaceSelector, objectSelector, matchConditions. Empty means everything.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.body = self.instance.draft.document().body if self.instance.draft else {}
        self.instance.form = self  # for the steps' formset, which is checked last and completes the chain
        spec = dig_map(self.body, "spec")
        self.initial["description"] = spec.get("description")
        self.initial["priority"] = spec.get("priority")
        self.initial["scope"] = dump_value(spec["scope"]) if spec.get("scope") else ""

    def clean_scope(self) -> Json:
        return yaml_value(self.cleaned_data["scope"])

    def accept_steps(self, steps: list[JsonObject]) -> None:
        data = self.cleaned_data
        spec = _given({key: data[key] for key in ("description", "priority", "scope")}) | {"steps": steps}
        metadata = self.body.get("metadata") or {"name": data["name"]}
        body = {"apiVersion": API_VERSION, "kind": "Chain", "metadata": metadata, "spec": spec}
        # Saved with no change, an imported chain keeps its own text and comments.
        self.accept(self.instance.draft.document() if body == self.body else Document(body))


class StepForm(forms.ModelForm[Step]):
    position = forms.IntegerField(
        required=False,
        widget=UnfoldAdminIntegerFieldWidget,
        help_text="The lowest runs first; empty is last.",
    )
    plugin = forms.ChoiceField(
        choices=lambda: [("", "none: this step is a policy"), *((name, name) for name in catalogue())],
        required=False,
        widget=UnfoldAdminSelectWidget,
    )
    config = forms.CharField(required=False, widget=code_widget(3), help_text="The plugin's, as YAML.")
    namespace_modes = forms.CharField(required=False, widget=code_widget(2))

    def step(self) -> JsonObject:
        data = self.cleaned_data
        return _given(
            {key: data[key] for key in ("plugin", "policy", "name", "mode")}
            | {"namespaceModes": data["namespace_modes"], "failurePolicy": data["failure_policy"]}
            | {"config": data["config"]}
        )

    def clean_config(self) -> Json:
        return yaml_value(self.cleaned_data["config"])

    def clean_namespace_modes(self) -> Json:
        return yaml_value(self.cleaned_data["namespace_modes"])

    def _post_clean(self) -> None:
        """The row is written from the chain's document, not from this form."""


class StepFormSet(forms.BaseInlineFormSet[Step, Chain, StepForm]):
    def clean(self) -> None:
        chain_form: ChainForm = self.instance.form  # type: ignore[attr-defined]
        if any(self.errors) or chain_form.errors:
            return
        kept = [form for form in self.forms if form.cleaned_data and not form.cleaned_data.get("DELETE")]
        kept.sort(key=lambda form: (form.cleaned_data["position"] is None, form.cleaned_data["position"]))
        try:
            chain_form.accept_steps([form.step() for form in kept])
        except forms.ValidationError as error:
            chain_form.add_error(None, error)
            raise forms.ValidationError("The chain was not saved; the reason is at the top.") from None


class StepInline(StackedInline):  # type: ignore[misc]
    model = Step
    form = StepForm
    formset = StepFormSet
    fields = (
        ("position", "plugin", "policy"),
        ("mode", "failure_policy", "name"),
        ("config", "namespace_modes"),
    )
    extra = 0

    def _may_edit_chain(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("store.change_chain" if obj else "store.add_chain")

    has_add_permission = has_change_permission = has_delete_permission = _may_edit_chain

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True


class ChainAdmin(EntryAdmin):
    form = ChainForm
    inlines = (StepInline,)
    fields = ("name", "description", "priority", "scope", "base")
    list_display = ("name", "step_names", "revision", "state")

    def get_readonly_fields(self, request: HttpRequest, obj: Chain | None = None) -> tuple[str, ...]:
        return ("name",) if obj else ()

    @admin.display(description="Steps")
    def step_names(self, chain: Chain) -> str:
        return " → ".join(map(str, chain.steps.all()))
