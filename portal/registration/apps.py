from django.apps import AppConfig


class RegistrationConfig(AppConfig):
    name = "portal.registration"

    def ready(self) -> None:
        from portal.registration.lost_releases import require_none_lost
        from portal.registration.models import Registration
        from portal.store.signals import ask_for_cluster, before_publishing

        before_publishing.connect(lambda **_: require_none_lost(), weak=False, dispatch_uid=self.name)
        ask_for_cluster.connect(lambda **_: Registration.objects.exists(), weak=False, dispatch_uid=self.name)
