"""Findings and scans in the admin."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Case, QuerySet, TextField, Value, When
from django.db.models.functions import Concat
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html, format_html_join
from django.views.decorators.http import require_POST

from admission.base.errors import Invalid
from admission.offline.output.policy_report import SEVERITIES
from portal.findings.models import Finding, Scan
from portal.findings.scanning import failed_scan, last_scan, start_scans
from portal.people.access import access_of
from portal.ui.jobs import JobAdmin
from portal.ui.picker import pick
from portal.ui.read_only_admin import ReadOnlyAdmin, message_column

_FILTER_TITLES = {"rule__step": "policy"}
_SEVERITY_RANK = Case(
    *(When(rule__severity=name, then=rank) for rank, name in enumerate(SEVERITIES)), default=len(SEVERITIES)
)


class _State(admin.SimpleListFilter):
    """Its first choice, with no value in the URL, is the open ones."""

    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("closed", "Closed"), ("all", "All")]

    def choices(self, changelist: Any) -> Any:
        first, *rest = super().choices(changelist)
        return [first | {"display": "Open"}, *rest]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Finding]) -> QuerySet[Finding]:
        return queryset if self.value() == "all" else queryset.filter(closed_at__isnull=not self.value())


class _Seen(admin.AllValuesFieldListFilter):
    """Django takes a related field's choices from its whole table, and so from other users' namespaces."""

    def __init__(self, field: Any, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().__init__(field, request, *args, **kwargs)
        rows = admin.site.get_model_admin(Finding).get_queryset(request)
        self.title = _FILTER_TITLES.get(self.field_path, self.title)
        self.lookup_choices = (
            rows.order_by(self.field_path).values_list(self.field_path, flat=True).distinct()
        )


@admin.register(Finding)
class FindingAdmin(ReadOnlyAdmin):
    list_display = ("subject", "rule", "severity", "state", "shown_message", "first_seen", "last_seen")
    list_filter = (
        *(_State, "result", "rule__severity"),
        *((path, _Seen) for path in ("rule__step", "rule__rule", "subject__namespace", "subject__kind")),
    )
    list_select_related = ("subject", "rule", "cluster")
    list_before_template = "findings/scan_now.html"
    search_fields = ("shown_subject", "shown_rule", "rule__severity", "message")
    show_full_result_count = False
    when_empty = "No finding is open. One opens when an admitted or scanned object breaks a rule."
    fields = (
        *("subject", "rule", "severity", "state", "mode", "shown_message", "release"),
        *("seen_in", "first_seen", "last_seen", "closed_at"),
    )
    shown_message = message_column("message")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Finding], search_term: str) -> Any:
        """In the text that the table shows."""
        slash = Value("/", output_field=TextField())
        shown = queryset.alias(
            shown_subject=Concat("subject__kind", slash, "subject__namespace", slash, "subject__name"),
            shown_rule=Concat("rule__step", slash, "rule__rule"),
        )
        return super().get_search_results(request, shown, search_term)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response: HttpResponse = super().changelist_view(request, _scan_context(request))
        return response

    @admin.display(ordering=_SEVERITY_RANK)
    def severity(self, finding: Finding) -> str:
        return finding.rule.severity

    def state(self, finding: Finding) -> str:
        return finding.get_closed_as_display() or finding.result

    @admin.display(description="Last seen in")
    def seen_in(self, finding: Finding) -> str:
        if finding.decision is None:
            return "a scan"
        url = reverse("admin:log_decision_change", args=[finding.decision.hex])
        return format_html('<a class="gh-link" href="{}">decision {}</a>', url, finding.decision.hex)


@admin.register(Scan)
class ScanAdmin(JobAdmin):
    list_display = (
        "__str__",
        "progress",
        "release",
        "objects",
        "not_listed",
        "requested_by",
        "created_at",
        "shown_error",
    )
    list_filter = ("state",)
    list_before_template = "findings/scan_now.html"
    fields = (*list_display[1:], "attempts", "finished_at")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.start_view))
        return [path("start/", view, name="findings_scan_start"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, _scan_context(request))

    def start_view(self, request: HttpRequest) -> HttpResponse:
        if not _may_scan(request):
            raise PermissionDenied
        picker = self.picker(request)
        try:
            started = len(start_scans(request.user.get_username(), picker.chosen))
        except Invalid as invalid:
            messages.error(request, str(invalid))
        else:
            several = f"A scan is queued in {started} of {len(picker.chosen)} clusters."
            messages.success(request, several if picker.has_several else "The scan is queued.")
        return redirect(reverse("admin:findings_scan_changelist") + picker.query)

    def objects(self, scan: Scan) -> int:
        return scan.done

    def release(self, scan: Scan) -> object:
        return (scan.result or scan.checkpoint).get("release")

    @admin.display(description="Could not be listed")
    def not_listed(self, scan: Scan) -> str:
        return format_html_join(
            "", "<p>{}: {}</p>", (scan.result or scan.checkpoint).get("not_listed", {}).items()
        )


def _may_scan(request: HttpRequest) -> bool:
    access = access_of(request.user)
    return access.can_author and not access.limited_to_namespaces


def _scan_context(request: HttpRequest) -> dict[str, Any]:
    scans = [
        {"cluster": cluster, "scan": last_scan(cluster), "failed": failed_scan(cluster)}
        for cluster in pick(request).chosen
    ]
    unscanned = [one["cluster"] for one in scans if not one["scan"]]
    return {"scans": scans, "unscanned": unscanned, "may_scan": _may_scan(request)}
