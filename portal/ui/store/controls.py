"""An administrator's switches: approval, a pinned release, and lowered modes."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from admission.base.errors import Invalid
from admission.rule import Mode
from portal.clusters.context import context_of
from portal.clusters.models import Cluster, active_clusters, is_fleet, only_cluster
from portal.people.access import Access
from portal.people.models import Role
from portal.replay.impact import USUAL_PERIOD
from portal.replay.jobs import start_replay
from portal.store import holds
from portal.store.approvals import set_approval_required
from portal.store.installation import current_installation
from portal.store.releases import current_holds, live_number, live_release, pinned_by
from portal.ui.page import PlainForm, errors_on, page, require


def _reason() -> forms.CharField:
    return forms.CharField(label="Reason", required=False, max_length=500)


def _live_steps(cluster: Cluster) -> list[tuple[str, str]]:
    steps = (step for step in live_release(cluster).steps if step.policy or step.chain)
    return list({s.policy.full if s.policy else s.name: str(s.policy or s.name) for s in steps}.items())


class _Control(PlainForm):
    def __init__(self, cluster: Cluster, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cluster = cluster

    def apply(self, by: Access) -> str:
        """Gives what to tell the user."""
        raise NotImplementedError


class _Approval(_Control):
    required = forms.BooleanField(required=False, label="A second person must approve each release")

    def apply(self, by: Access) -> str:
        set_approval_required(self.cleaned_data["required"], by=by)
        return f"Approval is {'on' if self.cleaned_data['required'] else 'off'}."


class _Pin(_Control):
    release = forms.IntegerField(min_value=0, max_value=2**31 - 1)
    note = _reason()

    def apply(self, by: Access) -> str:
        holds.pin(
            context_of(self.cluster), self.cleaned_data["release"], by=by, note=self.cleaned_data["note"]
        )
        return f"The contents of release {self.cleaned_data['release']} are pinned."


class _Lower(_Control):
    step = forms.ChoiceField()
    mode = forms.ChoiceField(choices=[(mode.value, mode.value) for mode in (Mode.WARN, Mode.AUDIT, Mode.OFF)])
    note = _reason()

    def __init__(self, cluster: Cluster, *args: Any, **kwargs: Any) -> None:
        super().__init__(cluster, *args, **kwargs)
        self.fields["step"] = forms.ChoiceField(choices=_live_steps(cluster))

    def apply(self, by: Access) -> str:
        data = self.cleaned_data
        release = holds.lower_mode(self.cluster, data["step"], Mode(data["mode"]), by=by, note=data["note"])
        return f"{release} holds the step at {data['mode']}."


class _Resume(_Control):
    discard = forms.BooleanField(required=False, label="Leave what is waiting as drafts")

    def apply(self, by: Access) -> str:
        holds.resume(context_of(self.cluster), by=by, discard=self.cleaned_data["discard"])
        return "Every hold has ended."


_CONTROLS = {"approval": _Approval, "pin": _Pin, "lower": _Lower, "resume": _Resume}


def controls_view(request: HttpRequest) -> HttpResponse:
    access = require(request, Role.ADMINISTRATOR)
    name, action = request.GET.get("cluster", ""), request.POST.get("action", "")
    cluster = get_object_or_404(active_clusters(), name=name) if name else only_cluster()
    if action == "preview":
        return _preview_resuming(request, cluster, access)
    initial = {"required": current_installation().approval_required, "release": live_number(cluster)}
    shown = {
        name: control(cluster, request.POST if name == action else None, prefix=name, initial=initial)
        for name, control in _CONTROLS.items()
    }
    if (form := shown.get(action)) and form.is_valid():
        with errors_on(form):
            messages.success(request, form.apply(access))
            return redirect(request.get_full_path())
    held = current_holds(cluster)
    return page(
        request,
        "store/controls.html",
        "Controls",
        forms=shown,
        cluster=cluster,
        clusters=active_clusters() if is_fleet() else (),
        pinned_by=pinned_by(cluster),
        lowered=held.lowered,
        held_back=sorted(held.held_back),
        shadow=held.shadow,
        waiting=holds.waiting_revisions(cluster),
    )


def _preview_resuming(request: HttpRequest, cluster: Cluster, access: Access) -> HttpResponse:
    since = timezone.now() - USUAL_PERIOD
    try:
        proposal = holds.resumed(context_of(cluster), discard="resume-discard" in request.POST)
    except Invalid as invalid:
        messages.error(request, str(invalid))
        return redirect(request.get_full_path())
    replay = start_replay(cluster, [], unstored=proposal, by=access.name, since=since)
    return redirect("admin:replay_replay_change", replay.pk)
