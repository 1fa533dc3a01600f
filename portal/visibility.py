"""Who may see which rows of each model. The pages and the API both start from here.

A model that is not listed is shown whole, to viewers of the whole cluster alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Model, QuerySet

from portal.cleanup.models import Cleanup, Deletion
from portal.cluster_policies.models import Difference
from portal.clusters.models import Cluster, only_cluster
from portal.findings.models import Finding
from portal.generation.models import Work
from portal.log.models import Decision
from portal.people.access import Access
from portal.people.models import ChangeRecord, Role, Token
from portal.people.tokens import visible_tokens
from portal.playground.models import StoredTest
from portal.playground.stored_tests import visible_tests
from portal.replay.models import Replay
from portal.reports.models import Report
from portal.store.approvals import visible_approvals
from portal.store.exceptions import visible_requests
from portal.store.models import Approval, Chain, ExceptionEntry, ExceptionRequest, Policy, Release, Revision


@dataclass(frozen=True)
class Visibility:
    rows: Callable[[Access], QuerySet[Any]] | None = None
    """What one user sees. Without it, the model is closed to users who are limited to namespaces."""
    role: Role = Role.VIEWER


def _own_orders(access: Access, rows: QuerySet[Any]) -> QuerySet[Any]:
    """A limited user sees their own, as long as they may still see every namespace in it."""
    if not access.limited:
        return rows
    own = rows.filter(requested_by=access.name).values_list("pk", "namespaces")
    return rows.filter(pk__in=[pk for pk, names in own if names and all(map(access.can_see, names))])


_BY_MODEL: dict[type[Model], Visibility] = {
    Approval: Visibility(visible_approvals),
    Chain: Visibility(lambda access: access.narrow_entries(Chain.objects.all())),
    ChangeRecord: Visibility(role=Role.ADMINISTRATOR),
    Cleanup: Visibility(lambda access: access.narrow(Cleanup.objects.all())),
    Decision: Visibility(lambda access: access.narrow(Decision.objects.all())),
    Deletion: Visibility(lambda access: access.narrow(Deletion.objects.all())),
    Difference: Visibility(lambda access: access.narrow(Difference.objects.all())),
    ExceptionEntry: Visibility(lambda access: access.narrow_entries(ExceptionEntry.objects.all())),
    ExceptionRequest: Visibility(visible_requests),
    Finding: Visibility(lambda access: access.narrow(Finding.objects.all(), "subject__namespace")),
    Policy: Visibility(lambda access: access.narrow_entries(Policy.objects.all())),
    # Releases bind everyone. Their notes and contents are narrowed where they are shown.
    Release: Visibility(lambda _access: Release.objects.all()),
    Replay: Visibility(lambda access: _own_orders(access, Replay.objects.all())),
    Report: Visibility(lambda access: _own_orders(access, Report.objects.all())),
    Revision: Visibility(lambda access: access.narrow_entries(Revision.objects.all(), "entry__")),
    StoredTest: Visibility(visible_tests),
    Token: Visibility(visible_tokens),
    User: Visibility(role=Role.ADMINISTRATOR),
    Work: Visibility(lambda access: access.narrow(Work.objects.all())),
}


def visibility_of(model: type[Model]) -> Visibility:
    return _BY_MODEL.get(model, Visibility())


def may_see(access: Access, model: type[Model]) -> bool:
    visibility = visibility_of(model)
    return access.has_role(visibility.role) and (visibility.rows is not None or not access.limited)


def visible_rows(access: Access, model: type[Model]) -> QuerySet[Any]:
    if not may_see(access, model):
        return model._default_manager.none()
    rows = visibility_of(model).rows
    found = rows(access) if rows else model._default_manager.all()
    # The cluster leads such a table's indexes, so a list that named none could use none of them.
    return found.filter(cluster=only_cluster()) if _belongs_to_a_cluster(model) else found


def _belongs_to_a_cluster(model: type[Model]) -> bool:
    return any(field.related_model is Cluster and not field.null for field in model._meta.fields)
