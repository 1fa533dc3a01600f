from django.apps import AppConfig


class StoreConfig(AppConfig):
    name = "portal.store"

    def ready(self) -> None:
        from portal.people.signals import access_changed
        from portal.store.approvals import void_unless_still_approver
        from portal.store.exception_states import tell_of_removals
        from portal.store.signals import release_made

        access_changed.connect(void_unless_still_approver)
        release_made.connect(tell_of_removals)
