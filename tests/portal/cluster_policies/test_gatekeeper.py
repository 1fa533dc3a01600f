"""From Gatekeeper's own CRDs through shadow mode to enforcement by kubectl, with a real server and apiserver."""

import json

import pytest
import yaml

from devtools.gatehouse import Gatehouse
from devtools.process import wait_until
from tests.admission.policies.gatekeeper.rig import (
    PODS,
    UNIQUE_HOST,
    assign,
    config,
    constraint,
    ingress,
    sync_set,
    template,
)
from tests.support.crds import install_crd
from tests.support.engine import pod
from tests.support.shared import shared

CONSTRAINTS = "/apis/constraints.gatekeeper.sh/v1beta1"
TEMPLATES = "/apis/templates.gatekeeper.sh/v1/constrainttemplates"
HOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
RULES = """
violation[{"msg": sprintf("add the label %v", [label])}] {
  label := input.parameters.labels[_]
  not input.review.object.metadata.labels[label]
}"""
SCHEMA = {"type": "object", "properties": {"labels": {"type": "array", "items": {"type": "string"}}}}
LABELS = template(RULES, "Labels", SCHEMA)
LABELLED = {"team": "a", "tier": "b"}
# An old template with an incomplete schema, which only its version makes valid.
UNIQUE = template(UNIQUE_HOST, "Unique", {"properties": {"unused": {}}}, "v1beta1")


def needing(*labels, name="labels"):
    return constraint(
        name, "Labels", match=PODS | {"namespaces": ["shop"]}, parameters={"labels": list(labels)}
    )


def apply(plane, *objects, flags=()):
    return plane.kubectl("apply", "-f-", *flags, input=yaml.safe_dump_all(objects))


def refusal(plane, obj):
    return apply(plane, obj, flags=["--dry-run=server"]).stderr


def wait_ready(plane, *names):
    plane.kubectl("wait", "--for=condition=Ready", *names, "--timeout=60s", check=True)


def status_of(plane, name="labels"):
    return plane.request("GET", f"{CONSTRAINTS}/labels/{name}").body.get("status", {})


def audited(body, total, *names):
    violations = [{"kind": "Pod", "namespace": "shop", "name": name, "message": "no"} for name in names]
    return body | {
        "status": {
            "auditTimestamp": "2027-01-01T00:00:00Z",
            "totalViolations": total,
            "violations": violations,
        }
    }


@pytest.fixture(scope="module")
def audited_plane(plane):
    """As a running Gatekeeper leaves it. Its audit has missed one pod, and cut one list short."""
    crds = shared("conformance", "gatekeeper", "crds")
    for name in ("constrainttemplate-customresourcedefinition", "mutations.gatekeeper.sh_assign"):
        plane.kubectl("create", "-f", str(crds / f"{name}.yaml"), check=True)
    install_crd(plane, "constraints.gatekeeper.sh", "Labels", "labels", ("v1beta1",), "Cluster")
    plane.request("POST", "/api/v1/namespaces/shop/serviceaccounts", {"metadata": {"name": "default"}})
    hook = {
        "name": "validation.gatekeeper.sh",
        "rules": [
            {"apiGroups": ["unused.example"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]}
        ],
        "clientConfig": {"service": {"namespace": "gatekeeper-system", "name": "gatekeeper-webhook-service"}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    assert (
        plane.request("POST", HOOKS, {"metadata": {"name": "gatekeeper"}, "webhooks": [hook]}).status == 201
    )
    pods = (pod("bare"), pod("missed"), pod("good", labels=LABELLED))
    constraints = (
        audited(needing("team", "tier"), 2, "bare", "bare"),
        audited(needing("team", name="capped"), 2, "bare"),
    )
    wait_until(lambda: not apply(plane, LABELS, *constraints, *pods).returncode, "Gatekeeper's CRDs")
    return plane


def test_shadow_cut_over_and_kubectl(audited_plane, tmp_path):
    plane = audited_plane
    with Gatehouse("--shadow", cluster=plane, warm=True) as server:
        in_the_shadow(plane, server)
        # The definition that the test made has no status subresource, and Gatehouse makes its own.
        plane.kubectl("delete", "crd", "labels.constraints.gatekeeper.sh", check=True)
        server.flags = ["--cluster-policies"]
        server.restart()
        a_constraint_refuses_a_pod(plane)
        a_duplicate_host_is_refused_and_a_mutator_patches(plane)
        a_replay_foretells_a_changed_parameter(server, tmp_path)
        a_template_cannot_go_before_its_constraints(plane)


def in_the_shadow(plane, server):
    def compared():
        page = server.portal.get("/admin/following/difference/").text
        return page if "Results that agree: 3; that differ: 1;" in page else None

    page = wait_until(compared, "the comparison")
    assert ("Differences from Gatekeeper" in page, "missed" in page) == (True, True)
    assert refusal(plane, pod("new")) == ""
    checks = json.loads(server.run("preflight", "-o", "json", check=False).stdout)["checks"]
    assert {check["name"]: check["obstacles"] for check in checks if check["state"] != "ok"} == {
        "findings": [
            "Labels/labels on Pod shop/missed: Gatekeeper has pass, and Gatehouse has fail (add the label tier)"
        ],
        "requests": [
            "ConstraintTemplate/labels: Gatekeeper runs it on DELETE, and Gatehouse would not; "
            "list its target's operations, with or without DELETE"
        ],
    }


def a_constraint_refuses_a_pod(plane):
    wait_until(
        lambda: not apply(plane, needing("team", "tier"), needing("team", name="capped")).returncode,
        "its CRD",
    )
    wait_ready(plane, "labels/labels")
    wait_until(lambda: "[labels] add the label tier" in refusal(plane, pod("new")), "enforcement")
    assert plane.request("GET", f"{TEMPLATES}/labels").body["status"]["created"] is True
    status = wait_until(lambda: (now := status_of(plane)).get("totalViolations") == 4 and now, "the audit")
    about = {"group": "", "version": "v1", "kind": "Pod", "namespace": "shop", "enforcementAction": "deny"}
    assert status["violations"][1] == about | {"name": "bare", "message": "add the label tier"}
    wait_until(
        lambda: "spec.parameters.labels[0]: 1 is not text" in refusal(plane, needing(1)), "the policy hook"
    )


def a_duplicate_host_is_refused_and_a_mutator_patches(plane):
    tenants = config({"excludedNamespaces": ["*"], "processes": ["*"]}) | {
        "metadata": {"name": "config", "namespace": "shop"}
    }
    objects = (UNIQUE, sync_set(("networking.k8s.io/v1", "Ingress")), assign("spec.hostname", "set"), tenants)
    assert apply(plane, *objects, ingress("first", "a.example", "other")).stderr == ""
    wait_until(lambda: not apply(plane, constraint("unique", "Unique")).returncode, "the new kind")
    wait_ready(plane, "unique/unique")
    assert "other/first has the host a.example" in refusal(plane, ingress("second", "a.example"))
    assert refusal(plane, ingress("second", "b.example")) == ""
    assert apply(plane, pod("patched", labels=LABELLED)).stderr == ""
    assert plane.request("GET", "/api/v1/namespaces/shop/pods/patched").body["spec"]["hostname"] == "set"
    assert plane.request("GET", "/apis/mutations.gatekeeper.sh/v1/assign/set").body["status"]["byPod"][0][
        "enforced"
    ]


def a_replay_foretells_a_changed_parameter(server, folder):
    (draft := folder / "draft.yaml").write_text(yaml.safe_dump(needing("team", "tier", "owner")))

    def foretold():
        summary = json.loads(server.run("replay", draft, "-o", "json", check=False).stdout)
        return summary["newly_denied"] and summary

    summary = wait_until(foretold, "the decisions to be stored")
    assert (summary["newly_denied"], summary["unknown"]) == (1, 0)


def a_template_cannot_go_before_its_constraints(plane):
    plane.request("DELETE", f"{TEMPLATES}/labels")
    errors = wait_until(lambda: status_of(plane)["byPod"][0].get("errors"), "the error")
    assert "ConstraintTemplate/labels was deleted, and stays in force" in errors[0]["message"]
    assert "add the label" in refusal(plane, pod("new"))
    plane.kubectl("delete", "labels", "--all", check=True)
    wait_until(lambda: refusal(plane, pod("new")) == "", "the removal")
