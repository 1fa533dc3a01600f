"""Where Gatehouse's findings differ from the results in Kyverno's reports, or in another engine's audit."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db import transaction

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.cluster.discovery import discover
from admission.engine.release import Release
from admission.kube import kinds
from admission.kube.review import Route
from admission.registration.claims import selected_names
from admission.releases.exclusions import Exclusions
from admission.releases.families import KINDS
from admission.releases.predecessors import PREDECESSORS, predecessor_of
from admission.values import JsonObject, dig_list
from portal.base.nul import without_nul
from portal.base.paging import each_row
from portal.cluster_policies.audit_comparison import NONE, Tally, compare_audits
from portal.cluster_policies.models import Comparison, Difference
from portal.clusters.models import Cluster
from portal.findings.models import Check, Finding, Subject, check_ids
from portal.store.releases import live_number, live_release
from portal.store.server_flags import known_exclusions

MAX_LISTED = 5000

_KYVERNO = PREDECESSORS["Kyverno"]
_REPORTS = (
    ("wgpolicyk8s.io/v1alpha2", "PolicyReport"),
    ("wgpolicyk8s.io/v1alpha2", "ClusterPolicyReport"),
    ("openreports.io/v1alpha1", "Report"),
    ("openreports.io/v1alpha1", "ClusterReport"),
)
_WEIGHTS = {"fail": 3, "error": 2, "pass": 1}


class Key(NamedTuple):
    policy: str
    rule: str
    """Empty for the CEL kinds, which have no rules of their own."""
    group: str
    kind: str
    namespace: str
    name: str


def compare(cluster: Cluster, api: Api) -> Comparison:
    """Stores the outcome in place of the last one. Raises LookupFailed."""
    release, tally = live_number(cluster), tally_of(cluster, api)
    with transaction.atomic():
        forget_comparison(cluster)
        Difference.objects.bulk_create(tally.differences[:MAX_LISTED])
        return Comparison.objects.create(
            cluster=cluster,
            release=release,
            agreed=tally.agreed,
            differed=len(tally.differences),
            excluded=tally.excluded,
        )


def tally_of(cluster: Cluster, api: Api) -> Tally:
    """A pass, a skip and no result all agree: neither side objects. Raises LookupFailed."""
    release, theirs = live_release(cluster), dict[Key, str]()
    engines = engines_of(release)
    for key, result in _reported(api) if _KYVERNO.name in engines else ():
        _keep_worst(theirs, key, result)
    ours, messages = _found(cluster)
    namespaces = known_exclusions(cluster).exclusions
    keys = {key for key in theirs.keys() | ours.keys() if not _is_excluded(key, release, namespaces)}
    differing = sorted(key for key in keys if _objection(theirs.get(key)) != _objection(ours.get(key)))
    rows = (
        Difference(
            cluster=cluster,
            **{name: without_nul(text) for name, text in key._asdict().items() if name != "group"},
            kyverno=theirs.get(key, NONE),
            gatehouse=ours.get(key, NONE),
            message=messages.get(key, ""),
        )
        for key in differing
    )
    audits = compare_audits(cluster, api, namespaces)
    return Tally(
        [*rows, *audits.differences],
        len((keys & theirs.keys() & ours.keys()).difference(differing)) + audits.agreed,
        len(theirs.keys() - keys) + audits.excluded,
    )


def engines_of(release: Release) -> list[str]:
    """The names of those that ran its policies before."""
    found = (predecessor_of(step.policy.group) for step in release.steps if step.policy)
    return sorted({engine.name for engine in found if engine}) or [_KYVERNO.name]


def forget_comparison(cluster: Cluster) -> None:
    Difference.objects.filter(cluster=cluster).delete()
    Comparison.objects.filter(cluster=cluster).delete()


def _objection(result: str | None) -> str | None:
    return result if result in ("fail", "error") else None


def _keep_worst(results: dict[Key, str], key: Key, result: str) -> None:
    results[key] = max(result, results.get(key, result), key=lambda one: _WEIGHTS.get(one, 0))


def _reported(api: Api) -> Iterator[tuple[Key, str]]:
    discovery = discover(api, Deadline())
    if not (served := [found for pair in _REPORTS if (found := discovery.find(*pair))]):
        raise LookupFailed("the cluster serves no PolicyReports; switch on Kyverno's reports to compare with")
    for resource in served:
        for page in api.pages(path_of(resource.api_version, resource.resource)):
            for report in page.objects:
                yield from _results(report)


def _results(report: JsonObject) -> Iterator[tuple[Key, str]]:
    for result in dig_list(report, "results"):
        if (reported := _KYVERNO.reported(result)) is None:
            continue
        rule, verdict = reported
        for about in result.get("resources") or filter(None, [report.get("scope")]):
            group = about.get("apiVersion", "").rpartition("/")[0]
            place = (about.get(part, "") for part in ("kind", "namespace", "name"))
            yield Key(result.get("policy", ""), rule, group, *place), verdict or NONE


def _found(cluster: Cluster) -> tuple[dict[Key, str], dict[Key, str]]:
    """Our results, and the messages of those that are findings."""
    checks = {}
    for row in Check.objects.filter(cluster=cluster, active=True):
        kind, _, group = row.policy.partition("/")[0].partition(".")
        if predecessor_of(group) is _KYVERNO:
            checks[row.pk] = (row.step, row.rule if KINDS[group, kind].has_named_rules else "")
    results, messages = dict[Key, str](), dict[Key, str]()
    for subject in each_row(Subject.objects.filter(cluster=cluster, gone=False)):
        for check in check_ids(subject.passed) & checks.keys():
            results[_key(checks[check], subject)] = "pass"
    for finding in each_row(
        Finding.objects.filter(cluster=cluster, closed_at=None).select_related("subject")
    ):
        if finding.rule_id in checks:
            key = _key(checks[finding.rule_id], finding.subject)
            _keep_worst(results, key, finding.result)
            messages[key] = finding.message
    return results, messages


def _key(check: tuple[str, str], subject: Subject) -> Key:
    return Key(*check, subject.group, subject.kind, subject.namespace, subject.name)


def _is_excluded(key: Key, release: Release, namespaces: list[str]) -> bool:
    """Kyverno's scans pass over its resource filters by default, so it reports on what it never enforces."""
    known = kinds.by_kind(key.group, key.kind)
    namespace = key.name if (key.group, key.kind) == ("", "Namespace") else key.namespace
    names = (known.version, known.resource) if known else ("", kinds.guess_plural(key.kind))
    route = Route("CREATE", key.group, *names, "", key.kind, bool(key.namespace), namespace)
    lifting = [one for one in release.exemptions if isinstance(one, Exclusions)]
    by_name = (pair for one in lifting for pair in selected_names(one.judged) if namespace)
    return (
        namespace in namespaces
        or any(one.filtered(route, key.name) for one in lifting)
        or any((namespace in listed) != wanted for listed, wanted in by_name)
    )
