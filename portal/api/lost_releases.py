"""Releases that were in force and that the database lacks."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import Resource
from portal.people.models import Role
from portal.registration import recovery
from portal.registration.models import LostRelease


class LostReleaseSerializer(serializers.ModelSerializer[LostRelease]):
    cluster = serializers.CharField()

    class Meta:
        model = LostRelease
        fields = ("id", "cluster", "number", "published_at", "found_at", "found_in", "outcome")


class LostReleases(Resource):
    """One with no `outcome` stays in force from its copy, and holds up all publishing."""

    model = LostRelease
    serializer_class = LostReleaseSerializer

    @extend_schema(request=None)
    @action(["POST"], detail=True, url_path="import", url_name="import", write_role=Role.ADMINISTRATOR)
    def import_copy(self, request: Request, pk: str) -> Response:
        """Publish exactly what its copy holds."""
        recovery.import_lost(row := self.get_object(), by=self.access)
        return self.show(row)

    @extend_schema(request=None)
    @action(["POST"], detail=True, write_role=Role.ADMINISTRATOR)
    def discard(self, request: Request, pk: str) -> Response:
        """Put the database's newest release in force in its place."""
        recovery.discard_lost(row := self.get_object(), by=self.access)
        return self.show(row)
