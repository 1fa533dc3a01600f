import pytest

from admission.releases.installed_plugins import find_plugin
from tests.admission.plugins.openshift import mistake, status_of
from tests.admission.plugins.tables.image_policy import (
    BANNED,
    DOWN,
    EXAMPLES,
    FIRST,
    GOLD,
    GOOD,
    HUB,
    NAME,
    QUAY,
    REJECT,
    on,
    row,
)
from tests.admission.plugins.world import APP, DEBUG, pod_with


def test_the_refusal():
    code, message = status_of(EXAMPLES["an annotation"].validated(NAME))
    assert code == 422
    assert f"{FIRST}: the image {GOOD} is refused by the rule 'r0'; use another image" in message


@pytest.mark.parametrize("example", [row(DOWN, BANNED | REJECT), row(DOWN, resolveImages="Required")])
def test_a_registry_that_fails_is_an_error(example):
    code, message = status_of(example.validated(NAME))
    assert (code, "the registry does not answer" in message) == (500, True)


@pytest.mark.parametrize(
    "example",
    [
        row(pod_with(containers=[APP | {"image": DOWN}, DEBUG | {"image": GOOD}]), BANNED | REJECT),
        row(DOWN, BANNED | REJECT, QUAY | REJECT),
        row(DOWN, HUB, resolveImages="Required"),
    ],
)
def test_a_refusal_outweighs_a_registry_that_fails(example):
    assert status_of(example.validated(NAME))[0] == 422


def test_a_failure_that_is_let_through_warns():
    decisions = (
        EXAMPLES["an attempt that fails"].mutated(NAME),
        EXAMPLES["skipped when unresolved"].validated(NAME),
    )
    assert all("does not answer" in one.results[0].outcome.warnings[0] for one in decisions)


def test_registry_rules_call_no_host():
    calls = [
        bool(find_plugin(NAME).compile(row(GOOD, rule).config).rules[1].hosts) for rule in (QUAY, BANNED)
    ]
    assert calls == [False, True]


MISTAKES = {
    "two execution rules are named": row(GOOD, {}, {"name": "r0"}),
    "needs resolved images": row(GOOD, BANNED, resolveImages="DoNotAttempt"),
    "'r0' needs resolved": row(GOOD, GOLD, resolveImages="DoNotAttempt"),
    "did you mean 'pods'": row(GOOD, on("pod")),
    "`set` matches any value": row(
        GOOD, {"matchImageAnnotations": [{"key": "a", "set": True, "value": "b"}]}
    ),
    "has no digest": row(GOOD, images=[{"image": GOOD}]),
}


@pytest.mark.parametrize("text", MISTAKES)
def test_mistakes(text):
    assert text in mistake(NAME, MISTAKES[text].config)
