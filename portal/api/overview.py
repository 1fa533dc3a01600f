"""The overview's figures, and what there is to build from."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from admission.documents.kinds import Role as DocumentRole
from admission.documents.yaml import dump_value
from admission.releases.apiserver_configs.presets import PRESETS, preset_chain
from admission.releases.installed_plugins import listing
from portal.api import shapes
from portal.api.base import Endpoint, checked
from portal.clusters.models import only_cluster
from portal.overview.checks import Check, State
from portal.overview.figures import SPANS, figures
from portal.overview.health import health
from portal.store.releases import live_number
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
    name = serializers.CharField()
    part = serializers.CharField(source="title")
    state = serializers.SerializerMethodField(help_text="good, warn, bad or unknown")
    text = serializers.CharField(source="message")
    checked_at = serializers.DateTimeField(allow_null=True)

    def get_state(self, check: Check) -> str:
        return (
            "warn" if check.remark else {State.OK: "good", State.FAILING: "bad"}.get(check.state, "unknown")
        )


class OverviewSerializer(shapes.Output):
    live = serializers.IntegerField()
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
    @extend_schema(parameters=[_SpanSerializer], responses=OverviewSerializer)
    def get(self, request: Request) -> Response:
        """Verdicts and latency over time, the top violations and namespaces, and the health of the parts."""
        found = figures(only_cluster(), self.access, **checked(_SpanSerializer, request.query_params.dict()))
        checks = [] if self.access.limited else health(only_cluster())
        return self.reply(
            OverviewSerializer,
            vars(found) | {"live": live_number(only_cluster()), "health": checks},
        )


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
