"""The overview's figures, and what there is to build from."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from admission.documents.kinds import Role as DocumentRole
from admission.documents.yaml import dump_value
from admission.releases.apiserver_configs.presets import PRESETS, preset_chain
from admission.releases.installed_plugins import listing
from portal.api import shapes
from portal.api.base import CLUSTERS, Endpoint
from portal.overview.checks import State
from portal.overview.cluster_rows import cluster_rows
from portal.overview.figures import SPANS, figures
from portal.overview.policy_table import policy_rows
from portal.store.releases import shared_number
from portal.store.starters import starters


class _SpanSerializer(shapes.Input):
    span = serializers.ChoiceField(list(SPANS), default="day")


class BucketSerializer(shapes.Output):
    start = serializers.DateTimeField()
    calls = serializers.IntegerField()
    results = serializers.DictField(
        child=serializers.IntegerField(), help_text="Each call once, by its gravest."
    )
    mean_ms = serializers.FloatField(allow_null=True)
    p95_ms = serializers.FloatField(allow_null=True)


class ViolationCountSerializer(shapes.Output):
    step = serializers.CharField()
    rule = serializers.CharField()
    mode = serializers.CharField()
    total = serializers.IntegerField()


class NamespaceCountSerializer(shapes.Output):
    namespace = serializers.CharField()
    denied = serializers.IntegerField()
    warned = serializers.IntegerField()
    audited = serializers.IntegerField()
    flagged = serializers.IntegerField(help_text="Allowed with no error, but warned or audited.")


class HealthSerializer(shapes.Output):
    cluster = serializers.CharField()
    name = serializers.CharField()
    part = serializers.CharField(source="title")
    state = serializers.SerializerMethodField(help_text="good, warn, bad or unknown")
    text = serializers.CharField(source="message")
    checked_at = serializers.DateTimeField(allow_null=True)

    def get_state(self, check: dict[str, Any]) -> str:
        words = {State.OK: "good", State.FAILING: "bad"}
        return "warn" if check["remark"] else words.get(check["state"], "unknown")


class ClusterRowSerializer(shapes.Output):
    name = serializers.CharField(source="cluster.name")
    stage = serializers.IntegerField(source="cluster.stage")
    release = serializers.IntegerField(source="cluster.live_number")
    state = serializers.CharField(allow_null=True, help_text="Of its worst check: ok, unknown or failing.")
    denials = serializers.IntegerField()
    open_findings = serializers.IntegerField()


class OverviewSerializer(shapes.Output):
    live = serializers.IntegerField(help_text="With several clusters, the newest shared release.")
    clusters = ClusterRowSerializer(many=True, help_text="The worst first.")
    span = serializers.CharField()
    total = BucketSerializer()
    matching = serializers.DictField(
        child=serializers.IntegerField(), help_text="The decisions that each `result` finds in a search."
    )
    removed = serializers.IntegerField(help_text="Counted, but no longer in the log.")
    buckets = BucketSerializer(many=True)
    violations = ViolationCountSerializer(many=True)
    namespaces = NamespaceCountSerializer(many=True)
    health = HealthSerializer(many=True, help_text="Empty for a user who is limited to namespaces.")


class Overview(Endpoint):
    @extend_schema(parameters=[_SpanSerializer, CLUSTERS], responses=OverviewSerializer)
    def get(self, request: Request) -> Response:
        """Verdicts and latency over time, the top violations and namespaces, and the health of the parts."""
        clusters = self.clusters()
        found = figures(clusters, self.access, **self.asked(_SpanSerializer))
        rows = cluster_rows(clusters, self.access, found)
        checks = [vars(check) | {"cluster": row.cluster} for row in rows for check in row.checks]
        live = shared_number() if clusters[1:] else clusters[0].live_number
        return self.reply(
            OverviewSerializer, vars(found) | {"live": live, "clusters": rows, "health": checks}
        )


class ActingSerializer(shapes.Output):
    mode = serializers.CharField()
    where = serializers.CharField(help_text="Empty if that holds everywhere.")


class PolicyCellSerializer(shapes.Output):
    cluster = serializers.CharField()
    modes = ActingSerializer(
        many=True, allow_null=True, help_text="Empty where it is not in force; null if that is not known."
    )
    violations = serializers.IntegerField(help_text="How often its rules failed requests in seven days.")
    open_findings = serializers.IntegerField()


class PolicyRowSerializer(shapes.Output):
    kind = serializers.CharField(source="policy.kind")
    namespace = serializers.CharField(source="policy.namespace")
    name = serializers.CharField(source="policy.name")
    clusters = PolicyCellSerializer(many=True, source="cells")


class Modes(Endpoint):
    @extend_schema(parameters=[CLUSTERS], responses=PolicyRowSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Each live policy's modes, violations and open findings, in each cluster."""
        shapes.refuse_unknown(request.query_params, ["cluster"])
        return self.reply(PolicyRowSerializer, policy_rows(self.clusters(), self.access))


class PluginSerializer(shapes.Output):
    name = serializers.CharField()
    phases = shapes.strings()
    summary = serializers.CharField()
    config_schema = shapes.ObjectField()


class Plugins(Endpoint):
    @extend_schema(responses=PluginSerializer(many=True))
    def get(self, request: Request) -> Response:
        """What a chain's steps can name."""
        return self.reply(PluginSerializer, listing())


class StarterSerializer(shapes.Output):
    title = serializers.CharField()
    text = serializers.CharField()


class Starters(Endpoint):
    @extend_schema(responses=StarterSerializer(many=True))
    def get(self, request: Request) -> Response:
        """A working document of each kind that you could save, and OpenShift's chains."""
        texts = starters(self.access, list(DocumentRole))
        if self.access.can_write(DocumentRole.CHAIN, ""):
            texts |= {f"Chain: the preset {name}": dump_value(preset_chain(name)) for name in PRESETS}
        return self.reply(
            StarterSerializer, [{"title": title, "text": text} for title, text in texts.items()]
        )
