"""Cases that a policy must keep deciding the same way.

A test runs its policy alone, as the document is written, so that a rollout's modes, exceptions and other
steps cannot break it.
"""

from dataclasses import asdict, dataclass, replace

import orjson
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from admission.base.errors import Invalid, PolicyError
from admission.cluster.connection import Connection
from admission.documents.kinds import Role
from admission.engine.decide import admit
from admission.engine.decision import Decision
from admission.kube.patch import Patch
from admission.releases.linking import compile_release
from admission.rule import Status
from admission.spool.record import json_bytes
from admission.spool.settings import MaskSettings
from admission.values import Json, JsonObject
from portal.base.nul import without_nul
from portal.config import config
from portal.people.access import Access, NotPermitted
from portal.people.changes import record
from portal.playground.cases import Case, CaseCluster, cluster_for
from portal.playground.models import StoredTest
from portal.playground.rule_results import RuleResult, differences, rule_results
from portal.playground.stored_test_masking import Kept, kept_in, without_values
from portal.playground.trying import Trace, records_of
from portal.store.contents import Contents
from portal.store.drafts import draft_contents
from portal.store.models import Entry, Revision
from portal.store.proposals import Proposal
from portal.store.releases import published_revisions

_WORST_FIRST = (Status.ERROR, Status.FAIL, Status.PASS)


@dataclass(frozen=True)
class Run:
    test: StoredTest
    kept: Kept
    verdict: str
    """`pass`, `fail`, `error`, or `skip` if no rule applied."""
    patch: Patch
    message: str
    rules: list[RuleResult]
    expected_rules: list[RuleResult]

    @property
    def difference(self) -> str:
        if self.verdict != self.test.verdict:
            why = f" ({self.message})" if self.message else ""
            return f"expected {self.test.verdict}, got {self.verdict}{why}"
        if changed := list(differences(self.expected_rules, self.rules)):
            return "; ".join(changed)
        if (without_values(self.patch) if self.kept.paths_only else self.patch) != self.kept.patch:
            return f"expected the patch {_text(self.kept.patch)}, got {_text(self.patch)}"
        return ""

    @property
    def passed(self) -> bool:
        return not self.difference


def visible_tests(access: Access) -> QuerySet[StoredTest]:
    tests = _not_of_a_namesake().exclude(entry__draft__body="").select_related("entry")
    return access.narrow(access.narrow_entries(tests, "entry__"))


def can_keep(entry: Entry, namespace: str, access: Access) -> bool:
    """A test can block a policy's release, so it takes someone who may write that policy."""
    return access.can_write(entry.role, entry.namespace) and entry.namespace in ("", namespace)


def keep_test(trace: Trace, entry: Entry, *, by: Access, connection: Connection | None = None) -> StoredTest:
    """Expects what the policy does now with the object as it met it.

    Keeping a case twice makes one test. It never replaces one that fails: that takes `accept_result`.
    """
    namespace = trace.case.review.namespace
    _require_keeper(entry, namespace, by)
    rows = [row for row in trace.rows if row.policy and row.policy.entry == entry]
    if not rows:
        raise Invalid([PolicyError(f"{entry} had no part in this run")])
    met = next((row for row in rows if row.result["status"] != Status.UNMATCHED), rows[0])
    case = replace(trace.case, request=trace.case.request | {"object": met.before})
    with cluster_for(trace.cluster, case, by, connection, trace.masks) as cluster:
        records = list(records_of(_alone(entry, trace.contents, case, cluster), trace.masks))
    facts = {key: fact for one in records for key, fact in one["facts"].items()}
    with transaction.atomic():
        key = {"entry": entry, "request_json": _text(case.request)}
        test = StoredTest(**key)
        test.name, test.namespace = case.title[:500], without_nul(namespace)[:317]
        test.facts_json, test.patch_json = _text(facts), "[]"
        new = _run(test, trace.contents, trace.masks, [])
        for earlier in _not_of_a_namesake().filter(**key):
            if not (run := run_test(earlier, trace.contents, trace.masks)).passed:
                cause = f"this case is a test already, which fails: {run.difference}"
                raise Invalid(
                    [PolicyError(cause, fix="fix the policy, or open the test and accept the result")]
                )
            if (run.rules, run.patch) == (new.rules, new.patch):
                return earlier
        _expect(test, trace.contents, trace.masks, by)
    return test


def accept_result(test: StoredTest, masks: MaskSettings, *, by: Access) -> None:
    """Makes the test expect what its policy's draft does."""
    _require_keeper(test.entry, test.namespace, by)
    with transaction.atomic():
        _expect(test, draft_contents(test.entry.cluster), masks, by)


def delete_test(test: StoredTest, *, by: Access) -> None:
    _require_keeper(test.entry, test.namespace, by)
    with transaction.atomic():
        record(by, "removed", "test", f"{test.entry}: {test}", _state(test))
        test.delete()


def run_test(test: StoredTest, contents: Contents, masks: MaskSettings) -> Run:
    """On the revision of its policy that is in `contents`."""
    return _run(test, contents, masks, expected_rules(test, masks))


def expected_rules(test: StoredTest, masks: MaskSettings) -> list[RuleResult]:
    if test.rules_json:
        return [RuleResult(**one) for one in orjson.loads(test.rules_json)]
    # The bindings that were published come first, so that a change to one shows too.
    published = published_revisions().filter(Q(entry__cluster=None) | Q(entry__cluster=test.entry.cluster))
    then = draft_contents(test.entry.cluster).with_revisions(
        [*published, test.entry.revisions.get(number=test.revision)]
    )
    return _run(test, then, masks, []).rules


def _run(test: StoredTest, contents: Contents, masks: MaskSettings, expected: list[RuleResult]) -> Run:
    kept = kept_in(test, masks)
    try:
        decisions = _alone(test.entry, contents, kept.case, CaseCluster(kept.case))
    except Invalid as invalid:
        return Run(test, kept, Status.ERROR.value, [], str(invalid), [], expected)
    results = [result for decision in decisions for result in decision.results]
    worst = next((result for status in _WORST_FIRST for result in results if result.status is status), None)
    verdict, message = (worst.status, worst.outcome.message) if worst else (Status.SKIP, "")
    patch = orjson.loads(_text(decisions[0].patch))
    return Run(test, kept, verdict.value, patch, message, rule_results(decisions), expected)


def runs_for(proposal: Proposal, masks: MaskSettings) -> list[Run]:
    """The tests of the policies that change and, if a binding or the like does, those that it may bear on."""
    contents = proposal.contents.written()
    present = [revision.pk for revision in contents.revisions.values()]
    changed = [change.after for change in proposal.changes if not change.after.removed]
    # A rollback brings back a revision that the tests of later ones do not describe.
    wanted = Q(entry__revisions__in=changed, entry__revisions__number__gte=F("revision"))
    if any(change.entry.role == Role.COMPANION for change in proposal.changes):
        # Not those that were kept for a later draft than the one that would be live.
        wanted |= Q(entry__revisions__in=present, entry__revisions__number__gte=F("revision"))
    tests = _not_of_a_namesake().filter(wanted).distinct().select_related("entry")
    return [run_test(test, contents, masks) for test in tests]


def failures(proposal: Proposal) -> list[PolicyError]:
    """For the setting PUBLISH_CHECKS."""
    fix = "fix the policy, or accept the new result under Stored tests"
    return [
        PolicyError(run.difference, fix=fix, place=f"{run.test.entry}, test {run.test.name!r}")
        for run in runs_for(proposal, config.masks)
        if not run.passed
    ]


def _not_of_a_namesake() -> QuerySet[StoredTest]:
    """A new policy may take the name of a removed one. One that is brought back as it was keeps its tests."""
    own = Revision.objects.filter(entry=OuterRef("entry"))
    after_a_removal = Exists(own.filter(number=OuterRef("number") - 1, body=""))
    brought_back = Exists(own.filter(number__lt=OuterRef("number"), body=OuterRef("body")))
    namesakes = own.filter(after_a_removal, ~brought_back, number__gt=OuterRef("revision"))
    return StoredTest.objects.filter(~Exists(namesakes))


def _alone(entry: Entry, contents: Contents, case: Case, cluster: CaseCluster) -> list[Decision]:
    revisions = contents.revisions.values()
    documents = [r.document() for r in revisions if r.entry.pk == entry.pk or r.entry.role == Role.COMPANION]
    return admit(compile_release(documents), case.review, cluster)


def _expect(test: StoredTest, contents: Contents, masks: MaskSettings, by: Access) -> None:
    before, run = _state(test) if test.pk else None, _run(test, contents, masks, [])
    test.verdict, test.patch_json, test.author = run.verdict, _text(run.patch), by.name
    test.request_json, test.facts_json = _text(run.kept.case.request), _text(run.kept.case.facts)
    test.rules_json = _text([asdict(one) for one in run.rules])
    test.revision = contents.revisions[test.entry.identity].number
    test.save()
    record(by, "changed" if before else "added", "test", f"{test.entry}: {test}", before, _state(test))


def _require_keeper(entry: Entry, namespace: str, access: Access) -> None:
    if not can_keep(entry, namespace, access):
        raise NotPermitted(f"{access.name} may not change this test", "that takes an author of its policy")


def _state(test: StoredTest) -> JsonObject:
    return {
        "expects": test.verdict,
        "rules": test.rules_json,
        "patch": test.patch_json,
        "request": test.request_json,
    }


def _text(value: Json) -> str:
    return json_bytes(value).decode()
