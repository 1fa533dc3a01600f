"""Exceptions: their documents, those in force, and requests for them."""

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api import shapes
from portal.api.base import CLUSTER, Resource
from portal.api.entries import Entries
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.log.search import decision_id
from portal.people.clusters import choose_cluster
from portal.people.models import Role
from portal.store import exceptions
from portal.store.exception_states import STANDINGS, standing_of
from portal.store.models import ExceptionEntry, ExceptionRequest

_LISTS = {
    "all": exceptions.live_exceptions,
    "ending": exceptions.about_to_end,
    "unused": exceptions.never_used,
    "ended": exceptions.ended_exceptions,
}


class _ShowSerializer(shapes.Input):
    show = serializers.ChoiceField(list(_LISTS), default="all")


class LiveExceptionSerializer(shapes.Output):
    id = serializers.IntegerField(source="entry.pk")
    kind = serializers.CharField(source="entry.kind")
    namespace = serializers.CharField(source="entry.namespace")
    name = serializers.CharField(source="entry.name")
    reason = serializers.CharField(source="terms.reason")
    owner = serializers.CharField(source="terms.owner")
    ends = serializers.DateTimeField(source="terms.ends", allow_null=True)


class RevokeSerializer(shapes.Input):
    reason = serializers.CharField(max_length=500, help_text="Whoever asked for it and granted it is told.")


class RevokedSerializer(shapes.Output):
    release = serializers.IntegerField(source="number", help_text="The release that removed it.")


class Exceptions(Entries):
    """Exceptions and PolicyExceptions, each as its latest draft."""

    model = ExceptionEntry

    @extend_schema(parameters=[_ShowSerializer, CLUSTER], responses=LiveExceptionSerializer(many=True))
    @action(["GET"], detail=False, pagination_class=None, filter_backends=())
    def live(self, request: Request) -> Response:
        """Those in force: all, those about to end, or those never used. Or those that have ended."""
        show = self.asked(_ShowSerializer)["show"]
        return self.reply(LiveExceptionSerializer, _LISTS[show](self.cluster(), self.access))

    @extend_schema(request=RevokeSerializer, responses=RevokedSerializer)
    @action(["POST"], detail=True)
    def revoke(self, request: Request, pk: str) -> Response:
        """Publish its removal alone, at once."""
        cluster = exceptions.where_it_is_live(int(pk), self.access, choose_cluster(self.access))
        found = [
            one for one in exceptions.released_exceptions(cluster, self.access) if one.entry.pk == int(pk)
        ]
        if not found:
            raise NotFound("the live release has no such exception")
        release = exceptions.revoke(cluster, found[0].entry, by=self.access, **self.given(RevokeSerializer))
        return self.reply(RevokedSerializer, release)


class ExceptionRequestSerializer(serializers.ModelSerializer[ExceptionRequest]):
    cluster = serializers.CharField(allow_null=True, help_text="Null if it was asked for with one cluster.")
    decision = serializers.UUIDField(format="hex")
    standing = serializers.SerializerMethodField(
        help_text="What holds now. `state` is the approver's answer."
    )

    class Meta:
        model = ExceptionRequest
        fields = "__all__"

    @extend_schema_field(serializers.ChoiceField(STANDINGS))
    def get_standing(self, wish: ExceptionRequest) -> str:
        return standing_of(only_cluster(), wish).word


class WishSerializer(shapes.Input):
    decision = serializers.CharField(help_text="A denial's id, or the whole denial as kubectl printed it.")
    reason = serializers.CharField(max_length=2000)
    owner = serializers.CharField(max_length=253)
    ends = serializers.DateField(help_text="Its last day, in UTC.")
    name = shapes.line(317, "A pattern for objects of the denied kind, in place of the workload.")
    steps = shapes.strings(default=list, help_text="Only these of the steps that denied it.")


class ExceptionRequests(Resource):
    """Wishes to let a denied object in."""

    model = ExceptionRequest
    serializer_class = ExceptionRequestSerializer
    filterset_fields = ("state", "namespace", "requested_by")

    @extend_schema(request=WishSerializer)
    def create(self, request: Request) -> Response:
        wish = self.given(WishSerializer)
        denial = decision_id(wish.pop("decision"))
        return self.show(exceptions.request_exception(denial, by=self.access, **wish), 201)

    @extend_schema(request=shapes.CommentSerializer)
    @action(["POST"], detail=True, write_role=Role.APPROVER)
    def grant(self, request: Request, pk: str) -> Response:
        """Make the Exception, and publish it alone."""
        wish, comment = self.get_object(), self.given(shapes.CommentSerializer)
        exceptions.grant(context_of(only_cluster()), wish, by=self.access, **comment)
        return self.show(wish)

    @extend_schema(request=shapes.CommentSerializer)
    @action(["POST"], detail=True, write_role=Role.VIEWER)
    def reject(self, request: Request, pk: str) -> Response:
        """Reject it or, as its requester, withdraw it."""
        exceptions.refuse(wish := self.get_object(), by=self.access, **self.given(shapes.CommentSerializer))
        return self.show(wish)
