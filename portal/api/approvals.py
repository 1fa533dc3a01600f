"""Requests for a second person's approval."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api import shapes
from portal.api.base import Resource
from portal.api.drafts import ChoiceSerializer, proposal_for
from portal.api.entries import RevisionSerializer
from portal.people.models import Role
from portal.store import approvals
from portal.store.models import Approval


class ApprovalSerializer(serializers.ModelSerializer[Approval]):
    revisions = RevisionSerializer(many=True)

    class Meta:
        model = Approval
        fields = "__all__"


class Approvals(Resource):
    """Each is for exactly some revisions on one release."""

    model = Approval
    serializer_class = ApprovalSerializer
    filterset_fields = ("state", "requested_by")

    def get_queryset(self) -> QuerySet[Approval]:
        return super().get_queryset().prefetch_related("revisions__entry")

    @extend_schema(request=ChoiceSerializer)
    def create(self, request: Request) -> Response:
        """Asking twice gives the same request."""
        choice = self.given(ChoiceSerializer)
        note, proposal = choice.pop("note"), proposal_for(self.access, **choice)
        return self.show(approvals.request_approval(proposal, by=self.access, note=note), 201)

    @extend_schema(request=shapes.CommentSerializer)
    @action(["POST"], detail=True, write_role=Role.APPROVER)
    def approve(self, request: Request, pk: str) -> Response:
        """It publishes nothing: an author then posts the same revisions to `releases/`."""
        approval = self.get_object()
        approvals.approve(approval, by=self.access, **self.given(shapes.CommentSerializer))
        return self.show(approval)

    @extend_schema(request=shapes.CommentSerializer)
    @action(["POST"], detail=True, write_role=Role.VIEWER)
    def reject(self, request: Request, pk: str) -> Response:
        """Reject it or, as its requester, withdraw it."""
        approval = self.get_object()
        approvals.reject(approval, by=self.access, **self.given(shapes.CommentSerializer))
        return self.show(approval)
