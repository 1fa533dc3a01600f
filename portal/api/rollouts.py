"""The way of releases through the clusters' stages."""

from datetime import timedelta
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api import shapes
from portal.api.base import Resource
from portal.api.errors import Stale
from portal.people.models import Role
from portal.rollouts.status import status_of
from portal.store import rollouts
from portal.store.installation import current_installation, writing
from portal.store.models import Rollout


class RolloutSerializer(serializers.ModelSerializer[Rollout]):
    class Meta:
        model = Rollout
        fields: tuple[str, ...] = ("id", "release", "previous", "state", "stage", "reason")


class RolloutClusterSerializer(shapes.Output):
    name = serializers.CharField()
    stage = serializers.IntegerField()
    release = serializers.IntegerField(help_text="Its live one.")
    state = serializers.CharField()
    requests = serializers.IntegerField(help_text="Those that the previous release has judged too.")
    trouble = serializers.CharField()


class SurpriseSerializer(shapes.Output):
    cluster = serializers.CharField()
    sort = serializers.ChoiceField(["denial", "error"])
    rule = serializers.CharField()
    namespace = serializers.CharField()
    request = serializers.CharField()
    decision = serializers.CharField()


class RolloutEventSerializer(shapes.Output):
    at = serializers.DateTimeField()
    who = serializers.CharField()
    action = serializers.CharField()
    stage = serializers.IntegerField(allow_null=True)
    text = serializers.CharField()


class RolloutStatusSerializer(RolloutSerializer):
    """What `gatehouse rollout status -o json` prints."""

    waits_for = shapes.strings(help_text="Why the stage has not passed.")
    soak_ends = serializers.DateTimeField(allow_null=True)
    clusters = RolloutClusterSerializer(many=True)
    surprises = SurpriseSerializer(many=True, help_text="The requests that have stopped it.")
    events = RolloutEventSerializer(many=True)

    class Meta(RolloutSerializer.Meta):
        fields = (*RolloutSerializer.Meta.fields, "waits_for", "soak_ends", "clusters", "surprises", "events")

    def to_representation(self, instance: Rollout) -> dict[str, Any]:
        return status_of(instance).to_json()


class SteerSerializer(shapes.NoteSerializer):
    stage = shapes.number(required=False, help_text="The stage that you saw. If it is at another: 409.")


class SoakSerializer(shapes.Input):
    seconds = shapes.number(allow_null=True, help_text="Null is until someone promotes.")


@extend_schema_view(list=extend_schema(responses=RolloutSerializer))
class Rollouts(Resource):
    """Only the newest can be under way."""

    model = Rollout

    def get_serializer_class(self) -> type[RolloutSerializer]:
        return RolloutSerializer if self.action == "list" else RolloutStatusSerializer

    @extend_schema(request=SteerSerializer)
    @action(["POST"], detail=True, write_role=Role.APPROVER)
    def promote(self, request: Request, pk: str) -> Response:
        """Open the next stage now. What has halted the roll-out is accepted."""
        with writing():
            rollout, note = self._steered()
            rollouts.promote(by=self.access, comment=note)
        return self.show(rollout)

    @extend_schema(request=SteerSerializer)
    @action(["POST"], detail=True, write_role=Role.APPROVER)
    def abort(self, request: Request, pk: str) -> Response:
        """Take every stage back."""
        with writing():
            rollout, note = self._steered()
            rollouts.abort(by=self.access, comment=note)
        return self.show(rollout)

    @extend_schema(request=SoakSerializer, responses=SoakSerializer)
    @action(["GET", "PUT"], detail=False, write_role=Role.ADMINISTRATOR, pagination_class=None)
    def soak(self, request: Request) -> Response:
        """How long each stage soaks."""
        if request.method == "PUT":
            seconds = self.given(SoakSerializer)["seconds"]
            rollouts.set_soak(None if seconds is None else timedelta(seconds=seconds), by=self.access)
        return self.reply(SoakSerializer, {"seconds": current_installation().soak_seconds})

    def _steered(self) -> tuple[Rollout, str]:
        rollout, given = self.get_object(), self.given(SteerSerializer)
        if not rollout.is_open:
            raise Stale(f"this roll-out is {rollout.state}", "look at rollouts/ again")
        if given.get("stage", rollout.stage) != rollout.stage:
            raise Stale(f"it is at stage {rollout.stage} by now", "look at it again")
        return rollout, given["note"]
