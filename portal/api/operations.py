"""How Gatehouse stands with its cluster: the registration, failed writes, and what it follows there."""

from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api import shapes
from portal.api.base import CLUSTER, Endpoint, Resource
from portal.cluster_policies.models import Applied, Comparison, Difference
from portal.cluster_policies.polling import accept_removals
from portal.generation.failed_writes import failed, queue_again
from portal.generation.models import Work
from portal.people.access import Access, NotPermitted
from portal.people.clusters import cluster_to_act_in
from portal.people.models import Role
from portal.registration.models import Monitor, Registration, Replica


class RegistrationSerializer(serializers.ModelSerializer[Registration]):
    warnings = shapes.strings()

    class Meta:
        model = Registration
        fields = ("state", "detail", "release", "warnings", "checked_at", "changed_at")


class MonitorSerializer(serializers.ModelSerializer[Monitor]):
    alarmed = serializers.BooleanField(help_text="The apiserver does not reach the webhook.")

    class Meta:
        model = Monitor
        fields = ("alarmed", "misses", "cause", "probed_at")


class ReplicaSerializer(serializers.ModelSerializer[Replica]):
    class Meta:
        model = Replica
        fields = ("name", "release", "seen_at", "refused", "refusal")


class StandingSerializer(shapes.Output):
    cluster = serializers.CharField()
    registration = RegistrationSerializer(allow_null=True, help_text="Null without a cluster.")
    monitor = MonitorSerializer(allow_null=True, help_text="Null before the first probe.")
    replicas = ReplicaSerializer(many=True)


class Standing(Endpoint):
    @extend_schema(parameters=[CLUSTER], responses=StandingSerializer)
    def get(self, request: Request) -> Response:
        """Whether the hooks are registered and called, and the release on each replica."""
        _require_whole_cluster(self.access, "the registration")
        cluster = self.cluster()
        found = {
            "cluster": cluster,
            "registration": Registration.objects.filter(cluster=cluster).first(),
            "monitor": Monitor.objects.filter(cluster=cluster).first(),
            "replicas": Replica.objects.filter(cluster=cluster),
        }
        return self.reply(StandingSerializer, found)


class FailedWriteSerializer(serializers.ModelSerializer[Work]):
    cluster = serializers.CharField()
    trigger = serializers.CharField(source="subject")
    due_at = serializers.DateTimeField(allow_null=True, help_text="The next attempt; null once given up.")

    class Meta:
        model = Work
        fields = (
            "id",
            "cluster",
            "step",
            "namespace",
            "trigger",
            "error",
            "attempts",
            "created_at",
            "due_at",
        )


class FailedWrites(Resource):
    """What generate and mutate-existing rules could not write. A row goes once it succeeds."""

    model = Work
    serializer_class = FailedWriteSerializer
    filterset_fields = ("step", "namespace")

    def get_queryset(self) -> QuerySet[Work]:
        return failed(super().get_queryset())

    @extend_schema(request=None, responses={202: None})
    @action(["POST"], detail=True)
    def retry(self, request: Request, pk: str) -> Response:
        """Queue it again, with all its attempts."""
        queue_again(self.access, self.get_queryset().filter(pk=self.get_object().pk))
        return Response(status=202)


class ClusterPolicySerializer(serializers.ModelSerializer[Applied]):
    cluster = serializers.CharField()

    class Meta:
        model = Applied
        fields = ("id", "cluster", "group", "kind", "namespace", "name", "state", "message", "release")


class AcceptedSerializer(shapes.Output):
    accepted = serializers.IntegerField()


class ClusterPolicies(Resource):
    """What became of each policy that was applied to the cluster."""

    model = Applied
    serializer_class = ClusterPolicySerializer
    filterset_fields = ("state", "kind", "namespace", "name")

    @extend_schema(request=shapes.WhereSerializer, responses=AcceptedSerializer)
    @action(["POST"], detail=False, url_path="accept-removals", write_role=Role.ADMINISTRATOR)
    def accept_removals(self, request: Request) -> Response:
        """Let go of those that have gone from the cluster and are held in force."""
        cluster = cluster_to_act_in(self.access, self.given(shapes.WhereSerializer)["cluster"])
        return self.reply(AcceptedSerializer, {"accepted": accept_removals(cluster, by=self.access)})


class DifferenceSerializer(serializers.ModelSerializer[Difference]):
    cluster = serializers.CharField()

    class Meta:
        model = Difference
        fields = "__all__"


class ComparisonSerializer(serializers.ModelSerializer[Comparison]):
    cluster = serializers.CharField()

    class Meta:
        model = Comparison
        exclude = ("id",)


class Differences(Resource):
    """In shadow mode, where the other engine's results and Gatehouse's findings disagree."""

    model = Difference
    serializer_class = DifferenceSerializer
    filterset_fields = ("policy", "rule", "kind", "namespace", "name", "kyverno", "gatehouse")

    @extend_schema(parameters=[CLUSTER], responses=ComparisonSerializer)
    @action(["GET"], detail=False)
    def comparison(self, request: Request) -> Response:
        """The counts of the last comparison, or 404 until there is one."""
        _require_whole_cluster(self.access, "the comparison's counts")
        if (last := Comparison.objects.filter(cluster=self.cluster()).first()) is None:
            raise Http404
        return self.reply(ComparisonSerializer, last)


def _require_whole_cluster(access: Access, what: str) -> None:
    if access.limited_to_namespaces:
        raise NotPermitted(
            f"{access.name} may not see {what}", "that takes the role viewer for the whole cluster"
        )
