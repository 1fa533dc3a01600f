from django.apps import AppConfig


class CleanupConfig(AppConfig):
    name = "portal.cleanup"

    def ready(self) -> None:
        from portal.cleanup.schedules import on_published
        from portal.store.signals import published

        published.connect(on_published)
