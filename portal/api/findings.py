"""Findings, and the scans that look for them."""

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api import shapes
from portal.api.base import Resource
from portal.api.jobs import Jobs, JobSerializer
from portal.findings.models import Finding, Scan
from portal.findings.scanning import start_scans
from portal.people.clusters import cluster_to_act_in


class FindingSerializer(serializers.ModelSerializer[Finding]):
    cluster = serializers.CharField()
    group = serializers.CharField(source="subject.group")
    kind = serializers.CharField(source="subject.kind")
    namespace = serializers.CharField(source="subject.namespace")
    name = serializers.CharField(source="subject.name")
    step = serializers.CharField(source="rule.step")
    policy = serializers.CharField(source="rule.policy")
    rule = serializers.CharField(source="rule.rule")
    severity = serializers.CharField(source="rule.severity")
    decision = serializers.UUIDField(format="hex", allow_null=True)

    class Meta:
        model = Finding
        exclude = ("subject", "violations")


class FindingFilter(django_filters.FilterSet):  # type: ignore[misc]
    open = django_filters.BooleanFilter("closed_at", "isnull")
    result = django_filters.CharFilter()
    namespace = django_filters.CharFilter("subject__namespace")
    kind = django_filters.CharFilter("subject__kind")
    name = django_filters.CharFilter("subject__name")
    step = django_filters.CharFilter("rule__step")
    search = django_filters.CharFilter("message", "icontains")
    severity = django_filters.CharFilter("rule__severity")


class Findings(Resource):
    """One rule against one object, open or closed."""

    model = Finding
    serializer_class = FindingSerializer
    filterset_class = FindingFilter

    def get_queryset(self) -> QuerySet[Finding]:
        return super().get_queryset().select_related("subject", "rule")


class Scans(Jobs):
    """Scans of the objects that the cluster holds."""

    model = Scan
    filterset_fields = ("state",)

    @extend_schema(request=shapes.WhereSerializer, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        """Queue a scan. One that is still waiting serves for both."""
        cluster = cluster_to_act_in(self.access, self.given(shapes.WhereSerializer)["cluster"])
        return self.show(start_scans(self.access.name, [cluster])[0], 202)
