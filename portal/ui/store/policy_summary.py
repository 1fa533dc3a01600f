"""All that the list and a policy's page say about it, besides its text."""

from collections.abc import Callable
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from admission.base.errors import Invalid
from admission.documents.annotations import DESCRIPTION, TITLE
from admission.documents.kinds import Role
from admission.engine.release import Release
from admission.values import dig_map
from portal.clusters.models import Cluster
from portal.config import config
from portal.findings.models import Finding
from portal.log.models import Decision
from portal.log.search import SearchForm
from portal.people.access import Access
from portal.people.clusters import choose_clusters
from portal.playground.stored_tests import Run, run_test, visible_tests
from portal.store.drafts import draft_contents
from portal.store.exceptions import LiveException, live_exceptions
from portal.store.in_force import Acting, Standing, standings
from portal.store.models import Entry, Revision
from portal.store.releases import compile_contents, current_holds, live_release
from portal.ui.links import DENIALS, decisions_link, findings_link
from portal.ui.store.entries import last_text
from portal.visibility import visible_rows

LATELY = timedelta(days=7)
ROWS = 5
TESTS = 20


class Purpose(NamedTuple):
    title: str
    description: str


class Listed(NamedTuple):
    total: int
    first: list[Any]
    link: str


def purpose_of(entry: Entry) -> Purpose:
    revision = entry.draft if entry.draft and not entry.draft.removed else last_text(entry)
    given = dig_map(revision.document().body, "metadata", "annotations") if revision else {}
    title = given.get(TITLE) or given.get("metadata.gatekeeper.sh/title")
    return Purpose(str(title or ""), str(given.get(DESCRIPTION) or given.get("description") or ""))


def live_modes(cluster: Cluster) -> Callable[[Any], list[Acting] | list[str]]:
    """For entries from `with_live_state`."""
    release = _loaded(lambda: live_release(cluster))
    found = standings(release) if release else {}

    def modes(entry: Any) -> list[Acting] | list[str]:
        if not entry.is_live:
            return ["no"]
        if entry.cluster_id not in (None, cluster.pk):
            return [f"in {entry.cluster}"]
        if entry.role == Role.COMPANION:
            return ["through the policies that use it"]
        standing = found.get(entry.identity)
        if release is None:
            return ["unknown, as the live release does not load here"]
        return standing.modes if standing else [f"not in {cluster}"]

    return modes


class PolicySummary:
    def __init__(self, cluster: Cluster, entry: Any, access: Access) -> None:
        self._cluster, self._entry, self._access = cluster, entry, access
        self._clusters = choose_clusters(access)
        self.one_of_several = cluster if self._clusters[1:] else None
        """The cluster whose modes and exceptions these are. Denials and findings are those of all."""
        self._step = entry.identity.short
        self._live = _loaded(lambda: live_release(cluster))
        self.purpose = purpose_of(entry)
        self.modes = live_modes(cluster)(entry)
        self.live = standings(self._live).get(entry.identity) if self._live else None
        self.is_step = entry.role == Role.POLICY

    @cached_property
    def drafted(self) -> Standing | None:
        """How it would run with every draft published."""
        release = _loaded(lambda: compile_contents(draft_contents(self._entry.cluster)))
        return standings(release).get(self._entry.identity) if release else None

    @property
    def held_at(self) -> str | None:
        return current_holds(self._cluster).ceiling_of(self._entry.identity.full)

    @cached_property
    def denials(self) -> Listed:
        since = f"{timezone.now() - LATELY:%Y-%m-%dT%H:%M:%S}"
        form = SearchForm(filters := {"policy": self._step, "since": since, **DENIALS})
        if not form.is_valid():
            return Listed(0, [], "")
        search = form.search(visible_rows(self._access, Decision, self._clusters), cluster=self._clusters)
        return Listed(search.count(), list(search.page(ROWS, newest_first=True)), decisions_link(**filters))

    @cached_property
    def findings(self) -> Listed:
        found = visible_rows(self._access, Finding, self._clusters).filter(
            closed_at=None, rule__step=self._step
        )
        newest = found.select_related("subject", "rule").order_by("-last_seen")[:ROWS]
        return Listed(found.count(), list(newest), findings_link(self._step))

    @cached_property
    def exceptions(self) -> list[LiveException]:
        if not self._live:
            return []
        identity = self._entry.identity
        rules = {
            rule.name for step in self._live.steps if step.policy == identity for rule in step.program.rules
        }
        live = live_exceptions(self._cluster, self._access)
        return [one for one in live if any(one.terms.covers(self._step, identity, rule) for rule in rules)]

    @cached_property
    def tests(self) -> Listed:
        tests = visible_tests(self._access).filter(entry=self._entry.pk)
        contents = draft_contents(self._entry.cluster)
        runs: list[Run] = [run_test(test, contents, config.masks) for test in tests[:TESTS]]
        return Listed(tests.count(), runs, "")

    @property
    def failing_tests(self) -> int:
        return sum(not run.passed for run in self.tests.first)

    @property
    def revisions(self) -> QuerySet[Revision]:
        return Revision.objects.filter(entry=self._entry.pk)[:ROWS]


def _loaded(load: Callable[[], Release]) -> Release | None:
    try:
        return load()
    except Invalid:
        return None
