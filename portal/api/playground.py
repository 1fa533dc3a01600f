"""Trying drafts on one case, and keeping cases as tests."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import django_filters
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from admission.base.errors import PolicyError
from admission.cluster.connection import Connection
from admission.values import JsonObject
from portal.api import shapes
from portal.api.base import Endpoint, Resource
from portal.api.drafts import chosen_drafts
from portal.clusters.context import context_of
from portal.clusters.models import Cluster
from portal.config import config
from portal.log.search import decision_id
from portal.people.access import Access
from portal.playground import stored_tests
from portal.playground.cases import pasted_case, recorded_case
from portal.playground.models import StoredTest
from portal.playground.placing import cluster_to_try_in, drafts_for
from portal.playground.stored_test_masking import kept_in
from portal.playground.trying import Trial, try_each_manifest
from portal.store.contents import Contents
from portal.store.drafts import draft_contents
from portal.store.editing import visible_changes


class CaseSerializer(shapes.Input):
    """Give `manifest` or `decision`."""

    manifest = shapes.text("YAML. Further documents stand in for the cluster, and are judged too.")
    decision = shapes.line(10_000, "A recorded decision's id.")
    cluster = shapes.line(63, "By default the decision's, or else the installation's own.")
    operation = serializers.ChoiceField(["CREATE", "UPDATE", "DELETE"], default="CREATE")
    old = shapes.text("The old object of an UPDATE, as YAML.")
    username = shapes.line()
    groups = shapes.strings(default=list)
    revisions = shapes.numbers(required=False, help_text="The drafts to try; by default all.")
    live = serializers.BooleanField(
        default=False, help_text="Look up the rest in the cluster, redacted, and no Secret."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if bool(attrs["manifest"]) == bool(attrs["decision"]):
            raise serializers.ValidationError("give either `manifest` or `decision`")
        return attrs


class KeepSerializer(CaseSerializer):
    policy = shapes.number(help_text="The id of the policy whose test it becomes.")


class RowSerializer(shapes.Output):
    phase = serializers.CharField()
    result = shapes.ObjectField(help_text="As in a decision.")
    denies = serializers.BooleanField()
    policy = serializers.IntegerField(source="policy.entry_id", allow_null=True)
    diff = shapes.strings()


class TraceSerializer(shapes.Output):
    allowed = serializers.BooleanField()
    rows = RowSerializer(many=True)
    diff = shapes.strings()
    microseconds = serializers.IntegerField()
    notes = shapes.strings()


class TrialSerializer(TraceSerializer):
    """Of the first manifest."""

    further = TraceSerializer(many=True, help_text="Of the other manifests, in turn.")
    unjudged = serializers.IntegerField(help_text="How many of those were only there to be looked up.")


class RuleResultSerializer(shapes.Output):
    rule = serializers.CharField()
    status = serializers.CharField()
    denies = serializers.BooleanField()


class RunSerializer(shapes.Output):
    test = serializers.IntegerField(source="test.pk")
    name = serializers.CharField(source="test.name")
    passed = serializers.BooleanField()
    verdict = serializers.CharField()
    difference = serializers.CharField()


class StoredTestSerializer(serializers.ModelSerializer[StoredTest]):
    policy = serializers.IntegerField(source="entry_id")
    request = serializers.SerializerMethodField()
    patch = serializers.SerializerMethodField()
    rules = serializers.SerializerMethodField()
    run = serializers.SerializerMethodField(help_text="On the policy's draft.")

    class Meta:
        model = StoredTest
        fields = (
            "id",
            "policy",
            "name",
            "namespace",
            "verdict",
            "rules",
            "patch",
            "request",
            "author",
            "created_at",
            "run",
        )

    @extend_schema_field(shapes.ObjectField)
    def get_request(self, test: StoredTest) -> Any:
        return kept_in(test, config.masks).case.request

    @extend_schema_field(serializers.ListField(child=shapes.ObjectField()))
    def get_patch(self, test: StoredTest) -> Any:
        return kept_in(test, config.masks).patch

    @extend_schema_field(RuleResultSerializer(many=True))
    def get_rules(self, test: StoredTest) -> Any:
        return RuleResultSerializer(stored_tests.expected_rules(test, config.masks), many=True).data

    @extend_schema_field(RunSerializer)
    def get_run(self, test: StoredTest) -> JsonObject:
        return RunSerializer(stored_tests.run_test(test, self._drafts(test.entry.cluster), config.masks)).data

    @cached_property
    def _drafts(self) -> Callable[[Cluster | None], Contents]:
        return cache(draft_contents)


class Playground(Endpoint):
    @extend_schema(request=CaseSerializer, responses=TrialSerializer)
    def post(self, request: Request) -> Response:
        """Run the live release plus drafts on one case. Nothing is stored."""
        trial = _trial(self.given(CaseSerializer), self.access)
        first, *further = trial.traces
        return self.reply(TrialSerializer, vars(first) | {"further": further, "unjudged": trial.unjudged})


class StoredTestFilter(django_filters.FilterSet):  # type: ignore[misc]
    policy = django_filters.NumberFilter("entry__id")


class StoredTests(Resource):
    """Cases that a policy must keep deciding the same way."""

    model = StoredTest
    serializer_class = StoredTestSerializer
    filterset_class = StoredTestFilter

    @extend_schema(request=KeepSerializer)
    def create(self, request: Request) -> Response:
        """Expect what the policy does with this case now."""
        given = self.given(KeepSerializer)
        trace = _trial(given, self.access).traces[0]
        entries = {row.policy.entry_id: row.policy.entry for row in trace.rows if row.policy}
        if (entry := entries.get(given["policy"])) is None:
            raise PolicyError("that policy had no part in this run", path=("policy",))
        return self.show(
            stored_tests.keep_test(trace, entry, by=self.access, connection=_lookups(given, self.access)), 201
        )

    def destroy(self, request: Request, pk: str) -> Response:
        stored_tests.delete_test(self.get_object(), by=self.access)
        return Response(status=204)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def accept(self, request: Request, pk: str) -> Response:
        """Expect what the policy's draft does."""
        stored_tests.accept_result(test := self.get_object(), config.masks, by=self.access)
        return self.show(test)


def _trial(given: dict[str, Any], access: Access) -> Trial:
    if given["decision"]:
        case = recorded_case(decision_id(given["decision"]), access, config.masks)
    else:
        options = {name: given[name] for name in ("operation", "old", "username", "groups")}
        case = pasted_case(given["manifest"], **options)
    if "revisions" in given:
        drafts = chosen_drafts(given["revisions"], access)
    else:
        drafts = [change.after for change in visible_changes(access)]
    cluster, live = _cluster(given, access), _lookups(given, access)
    return try_each_manifest(cluster, case, drafts_for(cluster, drafts), access, live, masks=config.masks)


def _cluster(given: dict[str, Any], access: Access) -> Cluster:
    return cluster_to_try_in(access, given["cluster"], given["decision"])


def _lookups(given: dict[str, Any], access: Access) -> Connection | None:
    return context_of(_cluster(given, access)).connection if given["live"] else None
