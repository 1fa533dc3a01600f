from django.apps import AppConfig


class FindingsConfig(AppConfig):
    name = "portal.findings"
    verbose_name = "Compliance"

    def ready(self) -> None:
        from portal.findings.checked_rules import on_published
        from portal.findings.new_decisions import on_stored
        from portal.log.storing import decisions_stored
        from portal.store.signals import published

        decisions_stored.connect(on_stored)
        published.connect(on_published)
