from django.contrib import admin

from portal.registration.models import LostRelease, Monitor, Registration, Replica
from portal.ui.lost_releases import LostReleaseAdmin
from portal.ui.read_only_admin import ReadOnlyAdmin

admin.site.register(LostRelease, LostReleaseAdmin)


@admin.register(Registration)
class RegistrationAdmin(ReadOnlyAdmin):
    list_display = fields = ("state", "release", "notes", "checked_at", "changed_at")
    when_empty = "No cluster is connected. Start with --kubeconfig or --in-cluster."

    def notes(self, registration: Registration) -> str:
        return " ".join(filter(None, [registration.detail, *map(str, registration.warnings)])) or "-"


@admin.register(Replica)
class ReplicaAdmin(ReadOnlyAdmin):
    list_display = ("name", "release", "seen_at")
    when_empty = "No webhook replica has reported."


@admin.register(Monitor)
class MonitorAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "probed_at", "misses", "cause")
    when_empty = (
        "Nothing has been probed. Once Gatehouse is registered, it checks that the apiserver calls it."
    )
