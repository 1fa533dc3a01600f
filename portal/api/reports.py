"""Reports and their schedules, checked by the pages' own forms."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api import shapes
from portal.api.base import Resource
from portal.api.errors import Stale, require_valid
from portal.downloads import report_download
from portal.jobs.models import Job
from portal.people.models import Role
from portal.reports.forms import ReportForm, ScheduleForm
from portal.reports.models import Format, Kind, Report, Schedule
from portal.reports.orders import order_report, remove_order, save_schedule


class _OrderSerializer(shapes.Input):
    kind = serializers.ChoiceField(Kind.values, default=Kind.COMPLIANCE.value)
    format = serializers.ChoiceField(Format.values, default=Format.HTML.value)
    namespaces = shapes.strings(
        default=None, allow_null=True, allow_empty=False, help_text="By default all yours."
    )
    clusters = shapes.strings(
        default=None, allow_null=True, allow_empty=False, help_text="By default all yours."
    )

    def validate_namespaces(self, names: list[str] | None) -> str:
        return " ".join(names or ())

    validate_clusters = validate_namespaces


class ReportOrderSerializer(_OrderSerializer):
    since = shapes.line(about="An age such as 7d, or a time.")
    until = shapes.line()


class ScheduleOrderSerializer(_OrderSerializer):
    name = serializers.CharField()
    every = serializers.ChoiceField(Schedule.Every.values, default=Schedule.Every.WEEK.value)
    enabled = serializers.BooleanField(default=True)


class ReportSerializer(serializers.ModelSerializer[Report]):
    namespaces = shapes.strings(allow_null=True)
    clusters = shapes.strings(allow_null=True)
    state = serializers.SerializerMethodField(help_text="queued, running, done or failed")
    done = serializers.IntegerField(source="job.done", allow_null=True)
    total = serializers.IntegerField(source="job.total", allow_null=True)
    error = serializers.CharField(source="job.error", default="")

    class Meta:
        model = Report
        exclude = ("job",)

    def get_state(self, report: Report) -> str:
        if report.size is not None:
            return Job.State.DONE.value
        return report.job.state if report.job else Job.State.FAILED.value


class Reports(Resource):
    """A worker makes each. Download it once its `state` is `done`."""

    model = Report
    serializer_class = ReportSerializer
    filterset_fields = ("kind", "format")

    def get_queryset(self) -> QuerySet[Report]:
        return super().get_queryset().select_related("job")

    @property
    def write_role(self) -> Role:  # type: ignore[override]
        return Role.VIEWER if self.action == "create" else Role.ADMINISTRATOR

    @extend_schema(request=ReportOrderSerializer, responses={202: ReportSerializer})
    def create(self, request: Request) -> Response:
        form = ReportForm(self.given(ReportOrderSerializer))
        form.by = self.access
        require_valid(form)
        order_report(form.instance, by=self.access)
        return self.show(form.instance, 202)

    def destroy(self, request: Request, pk: str) -> Response:
        remove_order(self.get_object(), by=self.access)
        return Response(status=204)

    @extend_schema(responses={(200, "*/*"): bytes})
    @action(["GET"], detail=True)
    def download(self, request: Request, pk: str) -> HttpResponseBase:
        """The file, in the report's format."""
        if (report := self.get_object()).size is None:
            raise Stale("the report has no file yet", "wait until its `state` is `done`")
        return report_download(report)


class ScheduleSerializer(serializers.ModelSerializer[Schedule]):
    namespaces = shapes.strings(allow_null=True)
    clusters = shapes.strings(allow_null=True)

    class Meta:
        model = Schedule
        fields = "__all__"


class Schedules(Resource):
    """Reports that are made by themselves."""

    model = Schedule
    serializer_class = ScheduleSerializer
    write_role = Role.ADMINISTRATOR

    @extend_schema(request=ScheduleOrderSerializer)
    def create(self, request: Request) -> Response:
        return self._save(None, 201)

    @extend_schema(request=ScheduleOrderSerializer)
    def update(self, request: Request, pk: str) -> Response:
        return self._save(self.get_object(), 200)

    def destroy(self, request: Request, pk: str) -> Response:
        remove_order(self.get_object(), by=self.access)
        return Response(status=204)

    def _save(self, schedule: Any, status: int) -> Response:
        form = ScheduleForm(self.given(ScheduleOrderSerializer), instance=schedule)
        form.by = self.access
        require_valid(form)
        save_schedule(form.instance, by=self.access)
        return self.show(form.instance, status)
