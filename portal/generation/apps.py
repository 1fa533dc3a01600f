from typing import Any

from django.apps import AppConfig


class GenerationConfig(AppConfig):
    name = "portal.generation"

    def ready(self) -> None:
        from portal.clusters.context import context_of
        from portal.generation.generators import on_published
        from portal.generation.queue import queue_effects
        from portal.log.storing import decisions_stored
        from portal.store.signals import published

        def on_stored(summaries: Any, cluster: Any, **_signal: Any) -> None:
            queue_effects(context_of(cluster), summaries)

        decisions_stored.connect(on_stored, weak=False)
        published.connect(on_published)
