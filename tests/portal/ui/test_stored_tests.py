"""What a stored test notices, and what keeping one may not do."""

import pytest

from admission.documents.yaml import dump_value
from portal.config import config
from portal.people.access import local_access
from portal.playground.models import StoredTest
from portal.playground.stored_tests import run_test, visible_tests
from portal.store.drafts import draft_contents, remove_entries
from portal.store.releases import newest_number
from tests.portal.ui.rig import PLAYGROUND, draft, fields_of, playground_fields, review, rule_policy, text_of
from tests.support.engine import pod
from tests.support.policies import label_policy

DENY = {"failureAction": "Enforce", "deny": {}}
AUDIT = DENY | {"failureAction": "Audit"}
PASSES = {"failureAction": "Enforce", "pattern": {"kind": "Pod"}}


def policy(**rules):
    made = rule_policy("p")
    [rule] = made["spec"]["rules"]
    return made | {"spec": {"rules": [rule | {"name": name, "validate": one} for name, one in rules.items()]}}


def run(client, **fields):
    return client.post(PLAYGROUND, playground_fields(client) | {"manifest": dump_value(pod())} | fields)


def difference():
    return run_test(StoredTest.objects.get(), draft_contents(), config.masks).difference


CHANGES = {
    "the denying rule breaks": (policy(a=PASSES, b=AUDIT), "expected the rule a to fail and deny, got pass"),
    "it only audits": (
        policy(a=AUDIT, b=AUDIT),
        "expected the rule a to fail and deny, got fail without denying",
    ),
    "it is gone": (policy(b=AUDIT), "expected the rule a to fail and deny, got skip"),
    "a new one denies": (policy(a=DENY, b=AUDIT, c=DENY), "expected the rule c to skip, got fail and deny"),
    "a new one passes": (policy(c=PASSES, b=AUDIT, a=DENY), ""),
}


@pytest.mark.parametrize("is_old", [False, True], ids=["new", "kept without its rules"])
@pytest.mark.parametrize("changed, told", CHANGES.values(), ids=list(CHANGES))
def test_each_rule_must_keep_its_result(author, changed, told, is_old):
    [entry] = draft(policy(a=DENY, b=AUDIT))
    run(author, keep=entry.pk)
    if is_old:
        StoredTest.objects.update(rules_json="")
    assert difference() == ""
    draft(changed)
    assert difference() == told


def test_keeping_does_not_replace_a_failing_test(author):
    [entry] = draft(policy(a=DENY))
    run(author, keep=entry.pk)
    draft(policy(a=PASSES))
    assert "is a test already, which fails" in text_of(run(author, keep=entry.pk))
    assert difference() == "expected fail, got pass"


def test_a_result_that_has_changed_since_it_was_shown_is_not_kept(author):
    [entry] = draft(policy(a=DENY))
    shown = fields_of(run(author))
    draft(policy(a=PASSES))
    assert "the result has changed" in text_of(author.post(PLAYGROUND, shown | {"keep": entry.pk}))
    assert not StoredTest.objects.exists()


def test_a_further_manifest_can_be_kept(author):
    [entry] = draft(policy(a=DENY))
    run(author, manifest=f"{dump_value(pod('one'))}---\n{dump_value(pod('two'))}", keep=f"{entry.pk}-1")
    assert StoredTest.objects.get().name == "CREATE Pod shop/two"


@pytest.mark.parametrize(
    "again, tests", [(policy(a=PASSES), 0), (policy(a=DENY), 1)], ids=["namesake", "same"]
)
def test_only_the_same_policy_gets_a_removed_ones_tests(author, again, tests):
    [entry] = draft(policy(a=DENY))
    run(author, keep=entry.pk)
    remove_entries([entry], author=local_access())
    draft(again)
    assert visible_tests(local_access()).count() == tests
    assert "fails" not in text_of(review(author))
    assert newest_number() == 0


@pytest.mark.parametrize(
    "subject, username, allowed",
    [
        ({"kind": "User", "name": "alice"}, "", True),
        ({"kind": "User", "name": "alice"}, "alice", False),
        ({"kind": "Group", "name": "system:authenticated"}, "", False),
        ({"kind": "Group", "name": "system:serviceaccounts:ci"}, "system:serviceaccount:ci:deploy", False),
    ],
)
def test_a_rule_for_some_users_meets_only_those(author, subject, username, allowed):
    match = {"any": [{"resources": {"kinds": ["Pod"]}, "subjects": [subject]}]}
    made = rule_policy("p", validate=DENY, match=match)
    draft(made | {"spec": made["spec"] | {"background": False}})
    page = run(author, username=username)
    assert (page.context["trace"].allowed, "No user was given" in text_of(page)) == (allowed, not username)


def test_manifests_that_were_not_judged_are_not_passed_off_as_allowed(login):
    manifest = "---\n".join(map(dump_value, (pod(), pod(namespace="bank"))))
    page = text_of(run(login("tenant", "author", "shop"), manifest=manifest))
    assert ("1 more was not judged" in page, "gh-success" in page) == (True, False)


def test_a_limited_user_tries_only_text_that_they_could_save(login):
    tenant, fields = login("tenant", "author", "shop"), {"manifest": dump_value(pod())}
    for text, told in (
        (label_policy(), "may not try a change"),
        (label_policy(kind="Policy", namespace="shop"), "Denied"),
        ("a: [", "not valid YAML"),
    ):
        assert told in text_of(tenant.post("/admin/store/policy/try/", fields | {"text": text}))
