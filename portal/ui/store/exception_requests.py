"""Asking for an exception from a denial, and granting it."""

from datetime import date, timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from admission.base.errors import Invalid, PolicyError
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.log.search import decision_id
from portal.people.access import access_of
from portal.people.models import Role
from portal.store import exceptions
from portal.store.exception_scope import scope_in
from portal.store.exception_states import standing_of, why_removed
from portal.store.models import ExceptionRequest
from portal.ui.page import PlainForm, errors_on, find, page, posted, require
from portal.ui.read_only_admin import ReadOnlyAdmin
from portal.ui.store.entries import badge

USUAL_TERM = timedelta(days=30)
_TONES = {"requested": "warn", "in force": "good", "rejected": "bad"}


class _RequestForm(PlainForm):
    steps = forms.MultipleChoiceField(label="Lift", widget=forms.CheckboxSelectMultiple)
    reason = forms.CharField(max_length=2000, widget=forms.Textarea({"rows": 3}))
    owner = forms.CharField(max_length=253, help_text="Who answers for it, and ends it.")
    ends = forms.DateField(
        label="Last day",
        input_formats=["%Y-%m-%d"],
        widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
        help_text="It lasts to the end of that day, in UTC.",
    )
    name = forms.CharField(
        label="Name pattern",
        required=False,
        max_length=317,
        widget=forms.TextInput({"placeholder": "Empty: only this workload"}),
        help_text="To cover other objects instead: those of the denied kind with a name such as web-*.",
    )

    def __init__(self, data: Any, wish: ExceptionRequest) -> None:
        steps = [
            (one["step"], f"{one['step']}: {', '.join(one['rules'])}".removesuffix(": *"))
            for one in wish.lifts
        ]
        initial = {"owner": wish.owner, "ends": timezone.now().date() + USUAL_TERM}
        super().__init__(data, initial=initial | {"steps": [step for step, _ in steps]})
        self.fields["steps"].choices = steps  # type: ignore[attr-defined]


class _VerdictForm(PlainForm):
    comment = forms.CharField(required=False, max_length=500, help_text="Whoever asked is told this.")


class ExceptionRequestAdmin(ReadOnlyAdmin):
    list_display = (
        "__str__",
        "status",
        "subject",
        "reason",
        "owner",
        "last_day",
        "requested_by",
        "decided_by",
    )
    list_filter = ("state", "namespace")
    add_label = "Request one"
    list_select_related = ("entry", "cluster")
    when_empty = "Nobody has asked for an exception. An author does so from a denial."

    def has_add_permission(self, request: HttpRequest) -> bool:
        return access_of(request.user).can_author

    @admin.display(description="State", ordering="state")
    def status(self, wish: ExceptionRequest) -> str:
        word = standing_of(only_cluster(), wish).word
        return badge(word, _TONES.get(word, "void"))

    @admin.display(description="Last day", ordering="ends")
    def last_day(self, wish: ExceptionRequest) -> date:
        """Its exception ends at the midnight after it, which has the next day's date."""
        return wish.ends

    @admin.display(description="For")
    def subject(self, wish: ExceptionRequest) -> str:
        named = f"{wish.kind} {'/'.join(filter(None, (wish.namespace, wish.name)))}"
        named = f"{named} and what it makes" if wish.workload.get("apiGroup") else named
        return f"{named}, in {wish.cluster}" if wish.cluster else named

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        access, title = require(request, Role.AUTHOR), "Request an exception"
        if not (denial := request.GET.get("decision")):
            return page(request, "store/exception_new.html", title)
        try:
            wish = exceptions.prefilled(decision_id(denial), access)
        except Invalid as invalid:
            return page(request, "store/exception_new.html", title, errors=invalid.errors)
        form = _RequestForm(posted(request), wish)
        if form.is_valid():
            with errors_on(form):
                wish = exceptions.request_exception(wish.decision, by=access, **form.cleaned_data)
                messages.success(request, "The exception is requested. Someone else must grant it.")
                return redirect("admin:store_exceptionrequest_change", wish.pk)
        return page(
            request, "store/exception_new.html", title, form=form, wish=wish, subject=self.subject(wish)
        )

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        wish, access = find(self, request, object_id), access_of(request.user)
        may_reject = access.can_grant_exceptions_in(wish.cluster) or access.name == wish.requested_by
        if request.method == "POST" and not may_reject:
            raise PermissionDenied
        form = _VerdictForm(posted(request))
        if form.is_valid():
            with errors_on(form):
                if request.POST.get("action") == "grant":
                    release = exceptions.grant(
                        context_of(only_cluster()), wish, by=access, **form.cleaned_data
                    )
                    messages.success(request, f"Granted. {release} holds the exception.")
                elif request.POST.get("action") == "reject":
                    if not form.cleaned_data["comment"] and access.name != wish.requested_by:
                        raise PolicyError(
                            f"{wish.requested_by} needs a reason", fix="write it in the comment"
                        )
                    exceptions.refuse(wish, by=access, **form.cleaned_data)
                return redirect("admin:store_exceptionrequest_change", wish.pk)
            wish.refresh_from_db()
        document, standing = exceptions.document_of(wish), standing_of(only_cluster(), wish)
        return page(
            request,
            "store/exception_request.html",
            str(wish),
            opts=self.opts,
            original=wish,
            form=form,
            status=self.status(wish),
            standing=standing,
            why_removed=standing.removed_by and why_removed(standing.removed_by),
            scope=scope_in(document),
            document=document.text,
            why_not=exceptions.why_not_grantor(wish, access),
            may_reject=may_reject,
        )
