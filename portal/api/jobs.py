"""Background work."""

from rest_framework import serializers

from portal.api.base import Resource
from portal.jobs.models import Job


class JobSerializer(serializers.ModelSerializer[Job]):
    cluster = serializers.CharField()

    class Meta:
        model = Job
        exclude = ("slow", "checkpoint", "touched_at")


class Jobs(Resource):
    """Background jobs, with their progress."""

    model: type[Job] = Job
    serializer_class = JobSerializer
    filterset_fields: tuple[str, ...] = ("state", "name")
