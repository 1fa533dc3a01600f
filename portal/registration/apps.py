from django.apps import AppConfig


class RegistrationConfig(AppConfig):
    name = "portal.registration"

    def ready(self) -> None:
        from portal.registration.lost_releases import require_none_lost
        from portal.store.signals import before_publishing

        before_publishing.connect(
            lambda cluster, **_: require_none_lost(cluster), weak=False, dispatch_uid=self.name
        )
