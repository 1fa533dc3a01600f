"""The checks on an order, for the admin and the command line."""

import re
from typing import Any

from django import forms
from django.utils import timezone

from admission.base.dns import DNS_LABEL
from admission.registration.options import words
from portal.log.search import SearchForm
from portal.reports.models import Kind, Report, Schedule

MAX_NAMESPACES = 1000


class NamespacesField(forms.Field):
    def __init__(self) -> None:
        super().__init__(required=False, help_text="With spaces or commas between them. Empty for all.")

    def prepare_value(self, value: Any) -> Any:
        return " ".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str] | None:
        names = sorted(set(words(value or "")))
        if len(names) > MAX_NAMESPACES:
            raise forms.ValidationError(f"Give at most {MAX_NAMESPACES:,} namespaces.")
        for name in names:
            if not re.fullmatch(DNS_LABEL, name):
                raise forms.ValidationError(f"{name[:80]!r} is no namespace's name; write it in full.")
        return names or None


class ReportForm(forms.ModelForm[Report]):
    """`instance` is the report to hand to `start_report` or `render`."""

    namespaces = NamespacesField()
    since = SearchForm.base_fields["since"]
    until = SearchForm.base_fields["until"]

    allowed_namespaces: frozenset[str] | None = None
    """Those of a requester who is limited."""

    class Meta:
        model = Report
        fields = ("kind", "format", "since", "until", "namespaces")

    def clean_namespaces(self) -> list[str] | None:
        names: list[str] | None = self.cleaned_data["namespaces"]
        if self.allowed_namespaces is None:
            return names
        if barred := sorted(set(names or ()) - self.allowed_namespaces):
            raise forms.ValidationError(f"You have no access to {', '.join(barred)}.")
        return names or sorted(self.allowed_namespaces)

    def clean(self) -> None:
        given, now = self.cleaned_data, timezone.now()
        if given.get("kind") == Kind.COMPLIANCE:
            for name in filter(given.get, ("since", "until")):
                self.add_error(name, "Compliance is about the present, and takes no period.")
            return
        given["until"] = min(given.get("until") or now, now)
        if given.get("since") and given["since"] >= given["until"]:
            self.add_error("since", "This is not before the end of the period.")


class ScheduleForm(forms.ModelForm[Schedule]):
    namespaces = NamespacesField()

    class Meta:
        model = Schedule
        fields = ("name", "kind", "format", "every", "namespaces", "enabled")
