import json

import pytest

from admission.base.errors import Invalid
from admission.releases.installed_plugins import catalogue
from tests.admission.plugins.examples import messages
from tests.admission.plugins.kit.constraints.common import NO_ESCALATION
from tests.admission.plugins.kit.constraints.rows import (
    DEV,
    OF_APP,
    Granting,
    annotated,
    before_a_sidecar,
    psp,
    secured,
)
from tests.admission.plugins.tables.pod_security_policy import (
    APP_ARMOR,
    CHOSEN,
    LOOSE,
    MAY,
    NAME,
    SECCOMP,
    STRICT,
    USE,
    among,
    profiles,
)
from tests.admission.plugins.world import World
from tests.support.engine import mutate, pod, validate


def test_validation_believes_no_annotation():
    forged = among(
        [STRICT, LOOSE], annotated(secured({"privileged": True}), CHOSEN, "unbound"), granted=["strict"]
    )
    assert messages(forged.validated(NAME)) == [
        f"{OF_APP}privileged: under the PodSecurityPolicy 'strict', a privileged container is not allowed; remove it"
    ]


def test_a_misspelt_grant_is_named():
    outcome = among([STRICT], pod(), granted=["strikt"]).validated(NAME).results[0].outcome
    assert outcome.warnings == ("a grant names the unknown policy 'strikt'; did you mean 'strict'?",)


MISTAKES = {
    "MustRunAs needs ranges": psp(fsGroup={"rule": "MustRunAs"}),
    "needs seLinuxOptions": psp(seLinux={"rule": "MustRunAs"}),
    "is not a valid value": psp(runAsUser=MAY),
    "is not a sysctl": psp(forbiddenSysctls=["*.a"]),
    "min 2 is above max 1": psp(hostPorts=[{"min": 2, "max": 1}]),
    "did you mean 'secret'": psp(volumes=["secrets"]),
    "is the default but is not allowed": psp(defaultAllowPrivilegeEscalation=True, **NO_ESCALATION),
    "both dropped and added": psp(requiredDropCapabilities=["KILL"], allowedCapabilities=["KILL"]),
    "is not a profile": psp(**profiles(APP_ARMOR, "*")),
    "the default profile is not allowed": psp(**profiles(SECCOMP, "", "runtime/default")),
}


@pytest.mark.parametrize("message, policy", MISTAKES.items(), ids=list(MISTAKES))
def test_mistake(message, policy):
    with pytest.raises(Invalid, match=message):
        catalogue()[NAME].compile({"policies": [policy]})


def test_validation_tries_the_annotated_policy_first():
    example = among(
        [psp("a"), psp("only")],
        annotated(pod(), CHOSEN, "only"),
        granted=[],
        cluster=Granting("dev", **USE, group="policy"),
    )
    decision = example.validated(NAME)
    assert decision.allowed
    assert [json.loads(query.spec)["resourceAttributes"]["name"] for query in decision.facts.answers] == [
        "only"
    ]


def test_validation_refuses_a_pod_that_lacks_its_defaults():
    assert messages(among([STRICT], pod()).validated(NAME)) == [
        f"{OF_APP}allowPrivilegeEscalation: under the PodSecurityPolicy 'strict', this must be false; create the pod with it"
    ]


def test_a_sidecar_that_a_later_step_adds_gets_the_defaults():
    config = among([psp(defaultAllowPrivilegeEscalation=False)], pod()).config
    release = before_a_sidecar({"plugin": NAME, "config": config})
    mutated = mutate(release, pod(), World(), **DEV).object
    assert [one["securityContext"] for one in mutated["spec"]["containers"]] == [NO_ESCALATION] * 2
    assert validate(release, mutated, World(), **DEV).allowed
