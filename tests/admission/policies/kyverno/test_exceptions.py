"""PolicyException: which rules and objects it covers, and until when."""

import pytest

from admission.base.errors import Invalid
from admission.cluster.queries import Now
from admission.documents.yaml import load_value
from admission.kube.review import Origin
from tests.admission.policies.kyverno.policies import (
    exception,
    kyverno_verdicts,
    our_verdicts,
    policy,
    statuses,
    workload,
)
from tests.support.engine import Answers, release_of, validate

DENY = "validate: {deny: {}}"
RESOURCES = [
    workload(name="pod", labels={"team": "a"}),
    workload("Job", name="job"),
    workload(name="far", namespace="bank"),
]
ALL = {"pod", "job", "far"}
TEAM = "conditions: {all: [{key: '{{ request.object.metadata.labels.team }}', operator: Equals, value: a}]}"

CASES = {  # name: (the rule names, more of the spec, the resources lifted)
    "a rule, but not its extensions": (["r"], "", {"pod", "far"}),
    "an extension": (["autogen-r"], "", {"job"}),
    "wildcard": (["*"], "", ALL),
    "another rule": (["other"], "", set()),
    "one namespace": (["*"], "match: {any: [{resources: {namespaces: [ba*]}}]}", {"far"}),
    "all filters": (
        ["*"],
        "match: {all: [{resources: {kinds: [Pod]}}, {resources: {names: [p*, j*]}}]}",
        {"pod"},
    ),
    "a user who is not there": (["*"], "match: {any: [{subjects: [{kind: User, name: ann}]}]}", set()),
    "conditions, which can fail": (["*"], TEAM, {"pod"}),
}


def documents_of(name, rules, fields):
    return policy(DENY, name=name), exception(name, rules, background=False, **load_value(f"{{{fields}}}"))


@pytest.mark.parametrize("rules, fields, lifted", CASES.values(), ids=list(CASES))
def test_scope(rules, fields, lifted):
    assert {name for *_, name in our_verdicts(documents_of("p", rules, fields), RESOURCES)} == ALL - lifted


@pytest.mark.parametrize("background, in_a_scan", [(True, "skip"), (False, "fail")])
def test_background_governs_scans_only(background, in_a_scan):
    release = release_of(policy(DENY), exception(background=background))
    assert statuses(validate(release, workload())) == {"r": in_a_scan}
    assert statuses(validate(release, workload(), origin=Origin.STAGED)) == {"r": "skip"}
    assert statuses(validate(release, workload(), origin=Origin.APISERVER)) == {"r": "skip"}


@pytest.mark.servers
def test_kyverno_gives_the_same(kyverno, tmp_path):
    pairs = [documents_of(f"c{number}", *case[:2]) for number, case in enumerate(CASES.values())]
    policies, exceptions = zip(*pairs, strict=True)
    theirs = kyverno_verdicts(kyverno, tmp_path, policies, RESOURCES, exception=exceptions)
    assert our_verdicts(policies + exceptions, RESOURCES) == theirs


@pytest.mark.parametrize("named, results", [("p", ["fail", "skip"]), ("shop/p", ["skip", "fail"])])
def test_a_policy_and_a_cluster_policy_of_one_name_are_told_apart(named, results):
    own = policy(DENY, kind="Policy", metadata={"namespace": "shop"})
    decision = validate(release_of(own, policy(DENY), exception(named)), workload())
    assert [result.status for result in decision.results] == results


@pytest.mark.parametrize("now, result", [("2027-03-31T23:59:59Z", "skip"), ("2027-04-01T00:00:00Z", "fail")])
def test_it_ends_on_time(now, result):
    terms = {
        "gatehouse.dev/ends": "2027-03-31",
        "gatehouse.dev/owner": "shop",
        "gatehouse.dev/reason": "migration",
    }
    release = release_of(policy(DENY), exception(annotations=terms))
    assert (statuses(validate(release, workload(), Answers({Now(): now}))), release.warnings) == (
        {"r": result},
        (),
    )


def test_missing_terms_are_flagged_and_a_bad_date_is_refused():
    (warning,) = release_of(exception(annotations={"gatehouse.dev/reason": "migration"})).warnings
    assert (warning.cause, warning.fix) == (
        "the exception has no owner or end date",
        "annotate it with gatehouse.dev/owner, gatehouse.dev/ends",
    )
    with pytest.raises(Invalid, match="'soon' is no date"):
        release_of(exception(annotations={"gatehouse.dev/ends": "soon"}))


def test_pod_security_controls_lift_no_other_kind_of_rule():
    release = release_of(policy(DENY), exception(podSecurity=[{"controlName": "Sysctls"}]))
    assert statuses(validate(release, workload())) == {"r": "fail"}
