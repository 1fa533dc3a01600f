from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.views.decorators.http import require_POST

from admission.base.wording import count
from portal.cluster_policies.kyverno_comparison import MAX_LISTED, engines_of
from portal.cluster_policies.models import Applied, Comparison, Difference, Progress, Unready
from portal.cluster_policies.polling import accept_removals
from portal.people.access import access_of
from portal.people.clusters import choose_clusters
from portal.store.releases import live_release
from portal.ui.read_only_admin import ReadOnlyAdmin, message_column
from portal.visibility import visible_rows


@admin.register(Applied)
class AppliedAdmin(ReadOnlyAdmin):
    list_display = ("name", "kind", "namespace", "state", "shown_message", "release")
    fields = ("group", *list_display)
    list_filter = ("state", "kind")
    search_fields = ("name", "namespace")
    list_before_template = "following/removals.html"
    one_cluster = True
    when_empty = "The cluster holds no policy. What kubectl applies is listed here, if Gatehouse follows it."
    shown_message = message_column("message")

    def has_module_permission(self, request: HttpRequest) -> bool:
        return (
            super().has_module_permission(request)
            and visible_rows(access_of(request.user), Progress).exists()
        )

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.accept_view))
        return [path("accept/", view, name="following_applied_accept"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        cluster = self.picker(request).cluster
        context = {
            "held": Applied.objects.filter(cluster=cluster, state=Applied.State.HELD).count(),
            "trouble": Progress.objects.filter(cluster=cluster).values_list("trouble", flat=True).first(),
            "may_accept": access_of(request.user).can_administer,
        }
        response: HttpResponse = super().changelist_view(request, context)
        return response

    def accept_view(self, request: HttpRequest) -> HttpResponse:
        picker = self.picker(request)
        accepted = accept_removals(picker.cluster, by=access_of(request.user))
        messages.success(request, f"Accepted {count(accepted, 'removal')}.")
        return redirect(reverse("admin:following_applied_changelist") + picker.query)


@admin.register(Difference)
class DifferenceAdmin(ReadOnlyAdmin):
    list_display = ("policy", "rule", "kind", "namespace", "name", "kyverno", "gatehouse", "message")
    list_display_links = None  # each comparison makes the rows anew, so a link would soon lead nowhere
    sortable_by = ()
    list_filter = ("policy", "namespace", "kyverno", "gatehouse")
    search_fields = ("policy", "rule", "namespace", "name")
    list_before_template = "following/comparison.html"
    one_cluster = True

    def has_module_permission(self, request: HttpRequest) -> bool:
        clusters = choose_clusters(access_of(request.user))
        return super().has_module_permission(request) and any(one.shadow for one in clusters)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        cluster = self.picker(request).cluster
        context = {
            "comparison": Comparison.objects.filter(cluster=cluster).first(),
            "title": f"Differences from {' and '.join(engines_of(live_release(cluster)))}",
            "most": MAX_LISTED,
            "unready": Unready.objects.filter(cluster=cluster),
            "sees_all": access_of(request.user).can_see(""),
        }
        response: HttpResponse = super().changelist_view(request, context)
        return response
