from django.apps import AppConfig


class GenerationConfig(AppConfig):
    name = "portal.generation"

    def ready(self) -> None:
        from portal.generation.generators import on_published
        from portal.generation.queue import on_stored
        from portal.log.storing import decisions_stored
        from portal.store.signals import published

        decisions_stored.connect(on_stored)
        published.connect(on_published)
