"""The playground's page."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from admission.base.errors import PolicyError
from admission.documents.yaml import dump_value
from admission.values import JsonObject, dig_map, without
from portal.clusters.models import only_cluster
from portal.config import config
from portal.log.search import decision_id
from portal.people.access import Access
from portal.people.models import Role
from portal.playground.cases import Case, pasted_case, recorded_case
from portal.playground.stored_tests import can_keep, keep_test
from portal.playground.trying import Row, Trace, try_case
from portal.store.editing import visible_changes
from portal.store.models import Entry
from portal.ui.page import PlainForm, errors_on, page, require, yaml_editor

_SAMPLE = """\
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: {namespace}
spec:
  containers:
    - name: app
      image: nginx:1.27
"""


class CaseForm(PlainForm):
    manifest = forms.CharField(
        required=False,
        strip=False,
        widget=yaml_editor(16),
        help_text="Further documents, after ---, stand in for the cluster: a Namespace, or a ConfigMap.",
    )
    decision = forms.CharField(required=False, widget=forms.HiddenInput)
    operation = forms.ChoiceField(required=False, choices=[(o, o) for o in ("CREATE", "UPDATE", "DELETE")])
    username = forms.CharField(required=False, label="User")
    groups = forms.CharField(required=False, help_text="With commas between.")
    old = forms.CharField(
        required=False,
        strip=False,
        label="Old object",
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
        help_text="For UPDATE. Empty means the same as the new one.",
    )
    live = forms.BooleanField(required=False, label="Look up the rest in the cluster, redacted as in the log")

    def case(self, access: Access) -> Case:
        data = self.cleaned_data
        if data["decision"]:
            return recorded_case(decision_id(data["decision"]), access, config.masks)
        return pasted_case(
            data["manifest"],
            operation=data["operation"] or "CREATE",
            old=data["old"],
            username=data["username"],
            groups=[group.strip() for group in data["groups"].split(",") if group.strip()],
        )


def playground_view(request: HttpRequest) -> HttpResponse:
    """A recorded decision is run as soon as it is opened."""
    access, connection = require(request, Role.AUTHOR), config.connection
    changes, is_post = visible_changes(access), request.method == "POST"
    # By entry and not by revision, so that a run after an edit in another tab takes the new text.
    chosen = [c.after for c in changes if not is_post or str(c.entry.pk) in request.POST.getlist("draft")]
    opened = {"decision": request.GET["decision"]} if request.GET.get("decision") else None
    sample = _SAMPLE.format(namespace=min(access.namespaces or ["default"]))
    form = CaseForm(request.POST if is_post else opened, initial={"manifest": sample})
    trace = None
    if form.is_valid():
        live = connection if form.cleaned_data["live"] else None
        with errors_on(form):
            trace = try_case(only_cluster(), form.case(access), chosen, access, live, masks=config.masks)
            if "keep" in request.POST:
                test = keep_test(trace, _entry_in(trace, request.POST["keep"]), by=access, connection=live)
                messages.success(request, f"Kept as a test of {test.entry}. It expects: {test.verdict}.")
    recorded = trace and form.cleaned_data["decision"] and _as_yaml(trace.case.review.subject)
    if trace and "copy" in request.POST:
        form, recorded = _editable_copy(trace.case), ""
    return page(
        request,
        "playground/playground.html",
        "Playground",
        form=form,
        drafts=[(change, change.after in chosen) for change in changes],
        trace=trace,
        recorded=recorded,
        rows=trace and _rows(trace, access),
        can_look_up=connection.has_cluster and not access.limited,
    )


def _entry_in(trace: Trace, pk: str) -> Entry:
    for row in trace.rows:
        if row.policy and str(row.policy.entry_id) == pk:
            return row.policy.entry
    raise PolicyError("That policy had no part in this run.")


def _rows(trace: Trace, access: Access) -> list[tuple[Row, bool]]:
    """Each with whether it offers to keep the case: one row of a policy does, a matching one if any."""
    offers: dict[int, Row] = {}
    for row in sorted(trace.rows, key=lambda row: row.result["status"] == "unmatched"):
        if row.policy and can_keep(row.policy.entry, trace.case.review.namespace, access):
            offers.setdefault(row.policy.entry_id, row)
    return [(row, row.policy is not None and offers.get(row.policy.entry_id) is row) for row in trace.rows]


def _as_yaml(obj: JsonObject) -> str:
    """As kubectl shows an object."""
    return dump_value(obj | {"metadata": without(dig_map(obj, "metadata"), "managedFields")})


def _editable_copy(case: Case) -> CaseForm:
    review = case.review
    initial = {
        "manifest": _as_yaml(review.subject),
        "operation": review.operation,
        "username": review.username,
        "groups": ", ".join(review.user.get("groups") or ()),
        "old": _as_yaml(review.old_object) if review.old_object and review.object else "",
    }
    return CaseForm(initial=initial)
