"""`gatehouse rbac` prints what a release needs, and no more."""

import pytest
import yaml
from click.testing import CliRunner

from admission.cluster.connection import Connection
from admission.documents.yaml import dump_value
from admission.releases.requirements import lacking
from devtools.process import wait_until
from portal.cli import main
from tests.support.engine import chain, release_of
from tests.support.policies import label_policy


def on_creation(**policy):
    """A rule for updates also reads a pod whose binding sets the label."""
    return label_policy(**policy).replace("kinds: [Pod]", "kinds: [Pod]\n              operations: [CREATE]")


def with_context(entry, **policy):
    return on_creation(**policy).replace("      validate:", f"      context: [{entry}]\n      validate:")


def rbac(text, *flags):
    return CliRunner().invoke(main, ["rbac", "-", *flags], input=text)


WATCH = ["get", "list", "watch"]
CASES = {  # name: (documents, [(namespace, resource, verbs)])
    "nothing is read": (on_creation(), []),
    "a label that a binding can set": (label_policy(), [(None, "pods", ["get"])]),
    "a cached ConfigMap": (with_context("{name: x, configMap: {name: a, namespace: shop}}"), [("shop", "configmaps", WATCH)]),
    "a live call": (with_context("{name: x, apiCall: {urlPath: /apis/apps/v1/deployments}}"), [(None, "deployments", ["list"])]),
    "a step that is off": (dump_value(chain({"plugin": "LimitRanger", "mode": "off"})), []),
    "a plugin that writes": (dump_value(chain({"plugin": "NamespaceAutoProvision"})), [(None, "namespaces", ["create", *WATCH])]),
}  # fmt: skip


@pytest.mark.parametrize("text, expected", CASES.values(), ids=list(CASES))
def test_rules(text, expected):
    roles = yaml.safe_load_all(rbac(text).stdout)
    found = [
        (r["metadata"].get("namespace"), *rule["resources"], rule["verbs"])
        for r in roles
        for rule in r["rules"]
    ]
    assert found == expected


def test_what_is_only_known_per_request_is_not_granted():
    result = rbac(with_context("{name: x, apiCall: {urlPath: '/api/v1/{{request.object.kind}}'}}"))
    assert (result.stdout, "only known per request" in result.stderr) == ("", True)


def test_an_account_with_the_roles_lacks_nothing(control_plane):
    names = "LimitRanger", "NodeRestriction", "Priority", "ResourceQuota"
    text = dump_value(chain(*({"plugin": name} for name in names)))
    control_plane.kubectl("create", "serviceaccount", "rbac-test", check=True)
    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    config["users"][0]["user"] = {
        "token": control_plane.kubectl("create", "token", "rbac-test", check=True).stdout.strip()
    }
    kubeconfig = control_plane.folder / "rbac-test.kubeconfig"
    kubeconfig.write_text(dump_value(config))
    release, connection = release_of(text), Connection(kubeconfig)
    assert {lack.step.name for lack in lacking(release, connection) if lack.blocks} == set(names)
    roles = rbac(text, "--account=default/rbac-test", "--role-name=rbac-test").stdout
    control_plane.kubectl("apply", "-f-", input=roles, check=True)
    assert wait_until(lambda: lacking(release, connection) == [], "the roles to take effect")
