"""What the chart renders, as a real apiserver and our own PodSecurity judge it."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.deploy.chart import CHART, NAMESPACE, helm, rendered
from tests.support.engine import chain, release_of, validate

EVERYTHING = {
    "existingSecret": "urls",
    "listenAddress": "::",
    "certificates": {"certManager": {"enabled": True}, "clientCAConfigMap": "apiserver-ca"},
    "webhook": {"spool": {"persistent": True, "storageClass": "fast"}},
    "portal": {"url": "https://gatehouse.example.com", "ingress": {"enabled": True, "tlsSecret": "portal"}},
    "worker": {"policyReports": True},
    "monitoring": {
        "podMonitor": True,
        "alerts": True,
        "dashboard": True,
        "labels": {"release": "prometheus"},
    },
    "rbac": {"extraRules": [{"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["get"]}]},
    "extraEnv": [{"name": "GATEHOUSE_LOG_FORMAT", "value": "text"}],
    "extraVolumes": [{"name": "roots", "configMap": {"name": "roots"}}],
    "extraVolumeMounts": [{"name": "roots", "mountPath": "/roots"}],
    "podLabels": {"team": "platform"},
    "podAnnotations": {"note": "a: b"},
}
OTHERS = ("cert-manager.io/v1", "monitoring.coreos.com/v1")


@pytest.fixture(scope="module")
def home(installed, tmp_path_factory):
    installed("helm")
    return tmp_path_factory.mktemp("helm")


@pytest.fixture(scope="module", params=[{}, EVERYTHING], ids=["defaults", "everything"])
def objects(request, home):
    return rendered(home, **request.param)


@pytest.fixture(scope="module")
def plane(control_plane):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    control_plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": labels}})
    return control_plane


def test_the_apiserver_accepts_it_with_no_warning(objects, plane):
    text = json.dumps(
        {"apiVersion": "v1", "kind": "List", "items": [o for o in objects if o["apiVersion"] not in OTHERS]}
    )
    result = plane.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", input=text)
    assert (result.returncode, result.stderr) == (0, "")


def test_every_pod_is_restricted(objects):
    release = release_of(chain({"plugin": "PodSecurity", "config": {"defaults": {"enforce": "restricted"}}}))
    templates = [found["spec"]["template"] for found in objects if "template" in found.get("spec", {})]
    assert len(templates) == 7
    for template in templates:
        metadata = template["metadata"] | {"name": "pod", "namespace": NAMESPACE}
        decision = validate(
            release, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
        )
        assert (bool(decision.results), list(decision.denials)) == (True, [])


RIGHTS = {  # (verb, group, resource, namespace, name): who has it
    ("create", "admissionregistration.k8s.io", "validatingwebhookconfigurations", "", ""): {"worker"},
    ("list", "", "pods", "", ""): {"webhook", "portal", "worker"},
    ("get", "", "configmaps", "kube-system", "gatehouse-unregistered"): {"webhook", "portal", "worker"},
    ("create", "", "configmaps", "kube-system", ""): set(),
    ("create", "", "pods", NAMESPACE, ""): set(),
    ("list", "", "secrets", NAMESPACE, ""): set(),
    ("get", "", "secrets", NAMESPACE, "gatehouse-env"): set(),
    ("get", "", "secrets", "default", "gatehouse-tls"): set(),
    ("update", "", "secrets", NAMESPACE, "gatehouse-tls"): {"worker"},
    ("patch", "apps", "deployments", NAMESPACE, "gatehouse-webhook"): {"worker"},
    ("patch", "apps", "deployments", NAMESPACE, "gatehouse-portal"): set(),
    ("delete", "rbac.authorization.k8s.io", "clusterrolebindings", "", "gatehouse:gate:registration"): {
        "uninstall"
    },
    ("delete", "rbac.authorization.k8s.io", "clusterrolebindings", "", "cluster-admin"): set(),
}


def test_each_account_has_only_its_rights(home, plane):
    roles = [found for found in rendered(home) if found["apiVersion"].startswith("rbac.")]
    plane.kubectl("create", "-f", "-", input=yaml.safe_dump_all(roles), check=True)

    def holders(right):
        attributes = dict(zip(("verb", "group", "resource", "namespace", "name"), right, strict=True))
        return {
            account
            for account in ("webhook", "portal", "worker", "scheduler", "uninstall")
            if plane.request(
                "POST",
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                {
                    "spec": {
                        "user": f"system:serviceaccount:{NAMESPACE}:gatehouse-{account}",
                        "resourceAttributes": attributes,
                    }
                },
            ).body["status"]["allowed"]
        }

    assert {right: holders(right) for right in RIGHTS} == RIGHTS


MISTAKES = {
    "no image": ({"image": {}}, "set image.repository"),
    "no database": ({"database": {}}, "set database.url and redis.url, or existingSecret"),
    "one persistent replica": ({"webhook": {"replicas": 1, "spool": {"persistent": True}}}, "2 or more"),
    "an Ingress with no host": ({"portal": {"ingress": {"enabled": True}}}, "an Ingress needs portal.url"),
}


@pytest.mark.parametrize("values, message", MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_in_the_values_is_named(home, values, message):
    assert message in helm(home, "template", "--kube-version=1.34.3", values=values).stderr


@pytest.mark.parametrize("name", ["alerts.yaml", "dashboard.json"])
def test_alerts_and_dashboard_ask_only_for_metrics_that_exist(name):
    root = Path(__file__).parents[2]
    source = "".join(
        path.read_text() for package in ("admission", "portal") for path in (root / package).rglob("*.py")
    )
    asked = set(re.findall(r"\bgatehouse_\w+", (CHART / "files" / name).read_text()))
    families = {re.sub(r"_(total|bucket|count)$", "", metric) for metric in asked}
    assert families and families <= set(re.findall(r'"(gatehouse_\w+)"', source))
