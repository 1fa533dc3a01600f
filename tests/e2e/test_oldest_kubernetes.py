"""A smoke test on the oldest Kubernetes that Gatehouse supports, with policies applied by kubectl."""

import json

import pytest

from devtools.process import wait_until
from devtools.programs import OLDEST_KUBERNETES, ProgramMissing, program
from tests.portal.generation.policies import cel, classic, config_map, constraints, rule
from tests.support.policies import label_policy
from tests.support.shared import missing

LABELLING = {"patchStrategicMerge": {"metadata": {"labels": {"seen": "yes"}}}}
NO_LATEST = [
    {"expression": "object.spec.containers.all(c, !c.image.endsWith(':latest'))", "message": "pin it"}
]
POLICIES = [
    classic(rule("label", "Pod", mutate=LABELLING), rule("make", generate=config_map())),
    cel("ValidatingPolicy", constraints("pods"), validations=NO_LATEST, validationActions=["Deny"]),
]


@pytest.fixture(scope="module")
def server(new_control_plane, new_gatehouse):
    try:
        program("kube-apiserver", OLDEST_KUBERNETES)
    except ProgramMissing as error:
        missing(f"the oldest kube-apiserver ({error})")
    return new_gatehouse("--cluster-policies", "--workers=1", cluster=new_control_plane(oldest=True))


def test_policies_refuse_patch_and_generate_and_decisions_are_stored(server):
    kubectl = server.cluster.kubectl
    assert server.cluster.request("GET", "/version").body["minor"] == "30"
    text = "\n---\n".join([label_policy(), *map(json.dumps, POLICIES)])
    wait_until(lambda: kubectl("apply", "-f", "-", input=text).returncode == 0, "the CRDs")
    kubectl("wait", "--for=condition=Ready", "--timeout=100s", "-f", "-", input=text, check=True)

    refused = kubectl("run", "bad", "--image=nginx:latest").stderr
    assert "the label team is required" in refused
    assert "pin it" in refused
    made = kubectl("run", "good", "--image=nginx:1.27", "--labels=team=a", "-o=json", check=True).stdout
    assert json.loads(made)["metadata"]["labels"] == {"team": "a", "seen": "yes"}

    kubectl("create", "namespace", "shop", check=True)
    generated = "/api/v1/namespaces/shop/configmaps/settings"
    wait_until(lambda: server.cluster.request("GET", generated).status == 200, "the generated object")
    assert [row["name"] for row in server.decisions() if not row["allowed"]] == ["bad"]
