"""The terms and the mode of a PolicyException."""

from datetime import UTC, datetime

import pytest

from admission.base.errors import Invalid
from admission.offline.context import Setting
from admission.offline.trial import Trial
from tests.admission.policies.cel.support import document, validator
from tests.support.engine import pod, release_of


def exception(annotations=None, **spec):
    spec = {"policyRefs": [{"name": "check", "kind": "ValidatingPolicy"}]} | spec
    return document(
        "policies.kyverno.io/v1", "PolicyException", "x", spec, "shop", annotations=annotations or {}
    )


@pytest.mark.parametrize("annotated, year", [("2040-01-01T00:00:00Z", 2030), ("2020-01-01T00:00:00Z", 2020)])
def test_the_earlier_end_holds(annotated, year):
    given = exception({"gatehouse.dev/ends": annotated}, expiresAt="2030-01-01T00:00:00Z")
    assert release_of(given).exemptions[0].ends == datetime(year, 1, 1, tzinfo=UTC)


def test_properties_give_the_reason_and_the_owner():
    properties = {"reason": "old image", "ticket": "OPS-1", "approved-by": "platform", "other": "x"}
    release = release_of(exception(properties=properties, expiresAt="2030-01-01T00:00:00Z"))
    (one,) = release.exemptions
    assert (one.reason, one.owner, release.warnings) == ("old image (OPS-1)", "platform", ())


@pytest.mark.parametrize(
    "mode, verdicts", [(None, ["skip", "skip"]), ("Kubernetes", ["skip", "fail"]), ("JSON", ["fail", "skip"])]
)
def test_the_mode_says_what_it_lifts(mode, verdicts):
    def trial(policy_mode):
        policy = validator("false", evaluation={"mode": policy_mode})
        return Trial(release_of(policy, exception(evaluationMode=mode)), Setting())

    evaluations = (trial("Kubernetes").run(pod()), trial("JSON").run_payload({}))
    assert [one.findings[0].verdict for one in evaluations] == verdicts


REFUSED = {
    "no time": (exception(expiresAt="soon"), "'soon' is no date"),
    "a misspelt end": (exception(expiresat="2020-01-01T00:00:00Z"), "did you mean 'expiresAt'"),
    "misspelt conditions": (exception(matchCondition=[]), "did you mean 'matchConditions'"),
    "Envoy": (exception(evaluationMode="Envoy"), "the mode Envoy is not supported"),
    "a policy for HTTP": (validator("true", evaluation={"mode": "HTTP"}), "the mode HTTP is not supported"),
}


@pytest.mark.parametrize("given, cause", REFUSED.values(), ids=list(REFUSED))
def test_refused_even_in_test_and_apply(given, cause):
    with pytest.raises(Invalid, match=cause):
        release_of(given, lenient=True)
