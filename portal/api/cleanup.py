"""The schedules of the policies that delete, and the record of what they delete."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import Resource
from portal.cleanup.applied import consent
from portal.cleanup.models import Cleanup, Deletion
from portal.people.access import access_of


class CleanupSerializer(serializers.ModelSerializer[Cleanup]):
    cluster = serializers.CharField()

    class Meta:
        model = Cleanup
        exclude = ("digest", "since", "is_listed", "progress")


class Cleanups(Resource):
    """Each deleting policy of the live release, with its last run and its next."""

    model = Cleanup
    serializer_class = CleanupSerializer
    filterset_fields = ("policy", "namespace", "waits")

    @extend_schema(request=None, responses={204: None})
    @action(["POST"], detail=True)
    def allow(self, request: Request, pk: str) -> Response:
        """Let a policy that is older than the upgrade delete, from its next run on."""
        consent(self.access, self.get_queryset().filter(pk=self.get_object().pk))
        return Response(status=204)


class DeletionSerializer(serializers.ModelSerializer[Deletion]):
    cluster = serializers.CharField()
    detail = serializers.SerializerMethodField()

    class Meta:
        model = Deletion
        exclude = ("run", "is_local")

    def get_detail(self, row: Deletion) -> str:
        return row.own_detail if access_of(self.context["request"].user).limited_to_namespaces else row.detail


class Deletions(Resource):
    """What was deleted, and what the last run of each policy would have deleted or failed to."""

    model = Deletion
    serializer_class = DeletionSerializer
    filterset_fields = ("state", "policy", "kind", "namespace", "name", "uid")
