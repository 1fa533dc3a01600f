from django.apps import AppConfig
from django.conf import settings
from django.core import checks
from django.db.models.signals import pre_save


class PeopleConfig(AppConfig):
    name = "portal.people"

    def ready(self) -> None:
        from portal.base.https import check_portal_url
        from portal.people.groups import check_settings
        from portal.people.users import record_other_saves, refuse_namesakes

        check_settings()
        checks.register(check_portal_url, checks.Tags.security, deploy=True)
        pre_save.connect(refuse_namesakes, sender=settings.AUTH_USER_MODEL)
        pre_save.connect(record_other_saves, sender=settings.AUTH_USER_MODEL)
