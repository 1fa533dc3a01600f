from typing import Any

from django.apps import AppConfig


class GenerationConfig(AppConfig):
    name = "portal.generation"

    def ready(self) -> None:
        from portal.clusters.context import context_of
        from portal.clusters.models import only_cluster
        from portal.generation.generators import on_published
        from portal.generation.queue import queue_effects
        from portal.log.storing import decisions_stored
        from portal.store.signals import published

        def on_stored(summaries: Any, cluster: Any = None, **_signal: Any) -> None:
            queue_effects(context_of(cluster or only_cluster()), summaries)

        decisions_stored.connect(on_stored, weak=False)
        published.connect(on_published)
