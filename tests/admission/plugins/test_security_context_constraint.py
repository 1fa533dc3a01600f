from dataclasses import replace

import pytest

from admission.base.errors import Invalid
from admission.cluster.queries import Access
from admission.documents.schema import parse
from admission.plugins.kit.constraints.scc import SCC, UID_RANGE
from admission.releases.installed_plugins import catalogue
from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.kit.constraints.common import NO_ESCALATION
from tests.admission.plugins.kit.constraints.rows import (
    DEV,
    OF_APP,
    STOCK,
    annotated,
    before_a_sidecar,
    scc,
    secured,
)
from tests.admission.plugins.tables.security_context_constraint import (
    CHOSEN,
    EXAMPLES,
    MUST,
    NAME,
    NON_ROOT,
    RANGE,
    ROOTFUL,
    SHOP,
    STRICT,
    THEIRS,
    among,
    seccomp,
    storing,
)
from tests.admission.plugins.world import World
from tests.support.engine import Answers, chain, documents, mutate, pod, release_of, validate

SCORES = {  # name: (fields, points above an SCC with no volumes that allows any user and label)
    "privileged": ({"allowPrivilegedContainer": True}, 1_600_000),
    "host ports": ({"allowHostPorts": True}, 800_000),
    "host network": ({"allowHostNetwork": True}, 400_000),
    "host PID and IPC": ({"allowHostPID": True, "allowHostIPC": True}, 0),
    "hostPath": ({"allowHostDirVolumePlugin": True, "volumes": ["*"]}, 200_000),
    "* without hostPath": ({"volumes": ["*"]}, 100_000),
    "fixed UID": ({"runAsUser": MUST | {"uid": 1}}, -30_000),
    "any capability": ({"allowedCapabilities": ["*"]}, 4_000),
    "ALL allowed": ({"allowedCapabilities": ["ALL", "A"]}, 4_000),
    "ALL dropped": ({"requiredDropCapabilities": ["ALL", "A"]}, -3_000),
    "not below 0": ({"requiredDropCapabilities": [f"C{n}" for n in range(101)]}, -5_000),
    "other volumes": ({"volumes": ["nfs"]}, 100_000),
    "plain volumes": ({"volumes": ["secret", "downwardAPI"]}, 0),
    "non-root": (NON_ROOT, -10_000),
    "range": (RANGE, -20_000),
    "fixed label": ({"seLinuxContext": MUST}, -30_000),
    "capabilities": (
        {"defaultAddCapabilities": ["A"], "allowedCapabilities": ["B"], "requiredDropCapabilities": ["C"]},
        260,
    ),
    "capped": ({"defaultAddCapabilities": list("ABCD"), "allowedCapabilities": ["*"]}, 4_999),
}


@pytest.mark.parametrize("fields, points", SCORES.values(), ids=list(SCORES))
def test_score(fields, points):
    assert parse(SCC, scc(**{"volumes": ["none"]} | fields)).score == 85_000 + points


def test_exported_documents():
    assert parse(SCC, documents(STOCK)[0].body).score == 132_010
    request = {"userInfo": {"username": "dev", "groups": ["system:authenticated"]}}
    decision = mutate(release_of(chain({"plugin": NAME}), STOCK), pod(), World(SHOP), **request)
    app = {"runAsUser": 1000, "runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}} | NO_ESCALATION
    own = {"fsGroup": 1000, "seLinuxOptions": {"level": "s0:c1,c2"}} | seccomp("RuntimeDefault")
    assert decision.object == annotated(secured(app, own), CHOSEN, "restricted-v2")


def test_validation_believes_no_annotation():
    forged = among([STRICT, THEIRS], annotated(ROOTFUL, CHOSEN, "unbound"))
    assert messages(forged.validated(NAME)) == [
        f"{OF_APP}privileged: under the SCC 'strict', a privileged container is not allowed; remove it"
    ]
    assert messages(replace(forged, manifest=annotated(pod(), CHOSEN, "strict")).validated(NAME)) == [
        f"{OF_APP}allowPrivilegeEscalation: under the SCC 'strict', this must be false; create the pod with it"
    ]


def test_a_step_that_only_warns_does_not_blame_the_pod_for_missing_defaults():
    release = release_of(chain({"plugin": NAME, "mode": "warn", "config": {"constraints": [STRICT]}}))
    found = [validate(release, one, World(), **DEV).results[0].outcome.violations for one in (pod(), ROOTFUL)]
    assert list(map(len, found)) == [0, 1]


def test_a_listed_user_costs_no_access_review():
    cluster = Answers()
    assert among([STRICT, THEIRS], pod(), cluster=cluster).mutated(NAME).allowed
    assert [query for query in cluster.asked if isinstance(query, Access)] == []


def test_a_sidecar_that_a_later_step_adds_gets_the_defaults():
    release = before_a_sidecar({"plugin": NAME, "config": {"constraints": [STRICT]}})
    containers = mutate(release, pod(), cluster=World(SHOP), **DEV).object["spec"]["containers"]
    assert [one["securityContext"]["allowPrivilegeEscalation"] for one in containers] == [False, False]


def test_what_is_missing_is_named():
    assert (
        "securitycontextconstraints of security.openshift.io/v1 cannot be read"
        in messages(Example(pod()).mutated(NAME))[0]
    )
    [warning] = EXAMPLES["no annotation drops only that SCC"].mutated(NAME).results[0].outcome.warnings
    assert warning.startswith(f"under the SCC 'a', the namespace needs the annotation {UID_RANGE}")
    decision = among([], pod(), cluster=storing(scc(), scc("odd", later=1))).mutated(NAME)
    assert decision.allowed
    assert "'odd' is left out: later: there is no field" in decision.results[0].outcome.warnings[0]


def test_a_failed_access_review_is_an_error():
    [message] = messages(Example(pod(), {"constraints": [THEIRS]}, request=DEV).mutated(NAME))
    assert message.startswith("whether RBAC grants the SCC 'unbound' is not known: there is no cluster")


MISTAKES = {
    "did you mean 'allowHostPID'": [scc(allowHostPid=True)],
    "did you mean 'configMap'": [scc(volumes=["configMaps"])],
    "MustRunAs needs a uid": [scc(runAsUser=MUST)],
    "give both uidRangeMin and uidRangeMax": [scc(runAsUser=RANGE["runAsUser"] | {"uidRangeMin": 1})],
    "min 2 is above max 1": [scc(fsGroup=MUST | {"ranges": [{"min": 2, "max": 1}]})],
    "is not a profile": [scc(seccompProfiles=["default"])],
    "is not a sysctl": [scc(forbiddenSysctls=["*.x"])],
    "both dropped and added": [scc(defaultAddCapabilities=["KILL"], requiredDropCapabilities=["KILL"])],
    "is the default but is not allowed": [scc(defaultAllowPrivilegeEscalation=True, **NO_ESCALATION)],
    "given twice": [scc(), scc()],
}


@pytest.mark.parametrize("message, sccs", MISTAKES.items(), ids=list(MISTAKES))
def test_mistake(message, sccs):
    with pytest.raises(Invalid, match=message):
        catalogue()[NAME].compile({"constraints": sccs})
