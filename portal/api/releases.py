"""Publishing, rolling back, and an administrator's holds."""

from typing import Any

from django.http import Http404
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from admission.rule import Mode
from portal.api import shapes
from portal.api.base import Resource, checked
from portal.api.drafts import ChoiceSerializer, DraftSerializer, proposal_for
from portal.api.entries import RevisionSerializer
from portal.api.playground import RunSerializer
from portal.api.replays import ReplaySerializer
from portal.clusters.context import context_of
from portal.clusters.models import Cluster, cluster_named, only_cluster
from portal.config import config
from portal.people.access import access_of
from portal.people.models import Role
from portal.playground.stored_tests import runs_for
from portal.replay.forecast import forecast
from portal.store import approvals, holds, publishing
from portal.store.authorship import changes_in
from portal.store.installation import current_installation
from portal.store.models import Approval, Release, Revision
from portal.store.releases import current_holds, live_number, newest_number, pinned_by

_CLUSTER_WIDE = ("author", "published_by", "approver", "route", "note", "restores", "lowered")


class _Writers(serializers.CharField):
    def to_representation(self, release: Any) -> str:
        return ", ".join(changes_in(release).written_by)


class ReleaseSerializer(serializers.ModelSerializer[Release]):
    """A user who is limited to namespaces is not told who made it, how or why."""

    lowered = serializers.JSONField(source="holds.listing", required=False)
    author = _Writers(source="*", required=False, help_text="Who wrote its changes.")
    cluster = serializers.CharField(allow_null=True, help_text="The only one that it is for.")
    published_by = serializers.CharField(source="author", required=False)

    class Meta:
        model = Release
        fields: tuple[str, ...] = ("number", "created_at", "shared", "cluster", *_CLUSTER_WIDE)
        extra_kwargs = {name: {"required": False} for name in ("approver", "route", "note", "restores")}

    def to_representation(self, instance: Release) -> dict[str, Any]:
        hidden = _CLUSTER_WIDE if access_of(self.context["request"].user).limited else ()
        return {key: value for key, value in super().to_representation(instance).items() if key not in hidden}


class ReleaseContentsSerializer(ReleaseSerializer):
    revisions = serializers.SerializerMethodField()

    class Meta(ReleaseSerializer.Meta):
        fields = (*ReleaseSerializer.Meta.fields, "revisions")

    @extend_schema_field(RevisionSerializer(many=True))
    def get_revisions(self, release: Release) -> Any:
        held = Revision.objects.filter(items__release=release).select_related("entry")
        visible = access_of(self.context["request"].user).narrow_entries(held, "entry__")
        return RevisionSerializer(visible, many=True).data


class PublishedSerializer(ReleaseSerializer):
    warnings = shapes.strings()

    class Meta(ReleaseSerializer.Meta):
        fields = (*ReleaseSerializer.Meta.fields, "warnings")


class PreviewSerializer(shapes.Output):
    base = serializers.IntegerField()
    changes = DraftSerializer(many=True)
    warnings = shapes.strings()
    blockers = shapes.ErrorSerializer(many=True)
    tests = RunSerializer(many=True)
    approval = serializers.IntegerField(allow_null=True, help_text="The open request for exactly this.")
    needs_approval = serializers.CharField(help_text="Why you cannot publish it yet; empty if you can.")


class ForecastSerializer(shapes.Output):
    cluster = serializers.CharField()
    stage = serializers.IntegerField(source="cluster.stage")
    replay = ReplaySerializer(
        allow_null=True, help_text="Null while it waits its turn, and with a `refusal`."
    )
    refusal = serializers.CharField()


class ControlsSerializer(shapes.Output):
    live = serializers.IntegerField()
    approval_required = serializers.BooleanField()
    pinned_by = serializers.CharField()
    lowered = serializers.DictField(child=serializers.CharField())
    waiting = RevisionSerializer(many=True, help_text="What resuming will publish.")


class SwitchSerializer(shapes.Input):
    approval_required = serializers.BooleanField()


class _ClusterSerializer(shapes.Input):
    cluster = shapes.line(63, "Whose holds. It is needed once there are several clusters.")


class HoldSerializer(shapes.NoteSerializer, _ClusterSerializer):
    pass


class LowerSerializer(HoldSerializer):
    step = serializers.CharField(max_length=700, help_text="A plugin step, or a policy as a chain names it.")
    mode = serializers.ChoiceField(shapes.MODES)


class ResumeSerializer(HoldSerializer):
    discard = serializers.BooleanField(default=False, help_text="Leave what is waiting as drafts.")


@extend_schema_view(list=extend_schema(responses=ReleaseSerializer))
class Releases(Resource):
    """With one cluster, the newest is the live one."""

    model = Release
    lookup_field = "number"
    lookup_value_regex = "[0-9]{1,9}"

    def get_serializer_class(self) -> type[ReleaseSerializer]:
        return ReleaseContentsSerializer if self.action == "retrieve" else ReleaseSerializer

    @extend_schema(request=ChoiceSerializer, responses={201: PublishedSerializer})
    def create(self, request: Request) -> Response:
        """Publish these drafts on top of the live release."""
        choice = self.given(ChoiceSerializer)
        note, proposal = choice.pop("note"), proposal_for(self.access, **choice)
        approval = approvals.approval_for(proposal)
        release: Any = publishing.publish(
            proposal, author=self.access, note=note or (approval.note if approval else "")
        )
        release.warnings = proposal.warnings
        return self.reply(PublishedSerializer, release, 201)

    @extend_schema(request=ChoiceSerializer, responses=PreviewSerializer)
    @action(["POST"], detail=False)
    def preview(self, request: Request) -> Response:
        """What publishing these drafts would do. Nothing is stored."""
        choice = self.given(ChoiceSerializer)
        proposal = proposal_for(self.access, choice["revisions"], choice.get("base"))
        approval = approvals.approval_for(proposal)
        approved = approval is not None and approval.state == Approval.State.APPROVED
        found = {
            "tests": runs_for(proposal, config.masks),
            "approval": approval and approval.pk,
            "needs_approval": "" if approved else approvals.why_approval_is_needed(proposal, self.access),
        }
        return self.reply(PreviewSerializer, vars(proposal) | found)

    @extend_schema(request=ChoiceSerializer, responses=ForecastSerializer(many=True))
    @action(["POST"], detail=False, pagination_class=None)
    def forecast(self, request: Request) -> Response:
        """Replay these drafts on the requests of each cluster. Repeat it until all are done."""
        choice = self.given(ChoiceSerializer)
        proposal = proposal_for(self.access, choice["revisions"], choice.get("base"))
        return self.reply(ForecastSerializer, forecast(proposal.offered, self.access))

    @extend_schema(request=shapes.NoteSerializer, responses={201: ReleaseSerializer})
    @action(["POST"], detail=True, write_role=Role.APPROVER)
    def rollback(self, request: Request, number: str) -> Response:
        """Make a new release with this one's contents. 0 is the empty one."""
        note = self.given(shapes.NoteSerializer)
        return self.show(
            publishing.roll_back(context_of(only_cluster()), _existing(number), author=self.access, **note),
            201,
        )

    @extend_schema(request=HoldSerializer, responses=ControlsSerializer)
    @action(["POST"], detail=True, write_role=Role.ADMINISTRATOR)
    def pin(self, request: Request, number: str) -> Response:
        """Go back to this release, unless it is live, and stay there until `resume`."""
        cluster, given = self._for_cluster(HoldSerializer)
        holds.pin(context_of(cluster), _existing(number), by=self.access, **given)
        return self._controls(cluster)

    @extend_schema(request=LowerSerializer, responses=ControlsSerializer)
    @action(["POST"], detail=False, write_role=Role.ADMINISTRATOR)
    def lower(self, request: Request) -> Response:
        """Cap a live step's mode until `resume`."""
        cluster, given = self._for_cluster(LowerSerializer)
        holds.lower_mode(cluster, given["step"], Mode(given["mode"]), by=self.access, note=given["note"])
        return self._controls(cluster)

    @extend_schema(request=ResumeSerializer, responses=ControlsSerializer)
    @action(["POST"], detail=False, write_role=Role.ADMINISTRATOR)
    def resume(self, request: Request) -> Response:
        """End every hold."""
        cluster, given = self._for_cluster(ResumeSerializer)
        holds.resume(context_of(cluster), by=self.access, **given)
        return self._controls(cluster)

    @extend_schema(
        methods=["GET"], parameters=[OpenApiParameter("cluster", description="By default the first.")]
    )
    @extend_schema(request=SwitchSerializer, responses=ControlsSerializer)
    @action(["GET", "PUT"], detail=False, write_role=Role.ADMINISTRATOR)
    def controls(self, request: Request) -> Response:
        """The approval switch, and the holds that are in force."""
        self.access.require(Role.ADMINISTRATOR, "see the controls")
        if request.method == "PUT":
            approvals.set_approval_required(self.given(SwitchSerializer)["approval_required"], by=self.access)
        name = checked(_ClusterSerializer, request.query_params.dict())["cluster"]
        return self._controls(cluster_named(name) if name else only_cluster())

    def _for_cluster(self, shape: type[HoldSerializer]) -> tuple[Cluster, dict[str, Any]]:
        given = self.given(shape)
        return cluster_named(given.pop("cluster")), given

    def _controls(self, cluster: Cluster) -> Response:
        controls = {
            "live": live_number(cluster),
            "approval_required": current_installation().approval_required,
            "pinned_by": pinned_by(cluster),
            "lowered": current_holds(cluster).listing(),
            "waiting": holds.waiting_revisions(cluster),
        }
        return self.reply(ControlsSerializer, controls)


def _existing(number: str) -> int:
    if int(number) > newest_number():
        raise Http404
    return int(number)
