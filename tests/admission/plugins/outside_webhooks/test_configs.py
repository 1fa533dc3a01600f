"""What the webhook plugins take as a config, and what follows from it before any call."""

import base64
import json
from functools import partial

import pytest

from admission.base.errors import Invalid
from admission.cluster.connection import Connection
from admission.cluster.discovery import Discovery
from admission.documents.folders import read_path
from admission.kube.review import Phase
from admission.registration.claims import claims_of
from admission.registration.webhook_overlaps import Overlaps
from admission.releases.apiserver_configs.converting import convert
from admission.releases.document_kinds import is_policy
from admission.releases.requirements import lacking
from devtools.credentials import write_credentials
from portal.config import config
from portal.deployment.certificates import certificate_in
from tests.admission.plugins.outside_webhooks.hook_server import POD_WRITES, hook
from tests.support.engine import chain, documents, release_of
from tests.support.loopback import serving

VALIDATING, IMAGES = "ValidatingAdmissionWebhook", "ImagePolicyWebhook"
FROM_KUBECTL = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}
  creationTimestamp: "2026-01-05T10:00:00Z"
  generation: 2
  managedFields: [{manager: helm, fieldsV1: {"f:webhooks": {}}}]
  name: guard
  resourceVersion: "812"
webhooks:
- admissionReviewVersions: [v1]
  clientConfig:
    service: {name: guard, namespace: policy, path: /check/, port: 443}
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: guard.example.com
  namespaceSelector: {}
  objectSelector: {}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: "*"}
  sideEffects: None
  timeoutSeconds: 10
"""


def compiled(config, plugin=VALIDATING, **step):
    return release_of(chain({"plugin": plugin, "config": config, **step}))


@pytest.fixture
def ca(tmp_path):
    certificate_in(tmp_path / "tls", ["127.0.0.1"])
    return base64.b64encode((tmp_path / "tls" / "ca.crt").read_bytes()).decode()


def test_kubectl_output_is_a_config_and_no_policy():
    [document] = documents(FROM_KUBECTL)
    assert not is_policy(document)
    [(_, rule)] = compiled(document.body).rules
    assert (rule.name, rule.hosts, rule.background) == ("guard.example.com", {"guard.policy.svc:443"}, False)
    items = [document.body, document.body | {"metadata": {"name": "canary"}}]
    listed = compiled(
        {"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": items}
    )
    assert [rule.name for _, rule in listed.rules] == ["canary/guard.example.com", "guard/guard.example.com"]


@pytest.mark.parametrize(
    "plugin", [VALIDATING, IMAGES, "MutatingAdmissionWebhook", "GenericAdmissionWebhook"]
)
def test_a_step_with_nothing_to_call_says_so(plugin):
    [warning] = compiled(None, plugin).warnings
    assert "so it does nothing" in str(warning)
    assert compiled(None, plugin, mode="off").warnings == ()


def with_hook(**fields):
    return {"webhooks": [hook(**fields)]}


MISTAKES = {
    "http": (with_hook(url="http://a"), "clientConfig.url: this is no webhook's URL"),
    "a password in the URL": (with_hook(url="https://a:b@c"), "with no user"),
    "no address": (with_hook(clientConfig={}), "exactly one of the two"),
    "junk for a CA": (with_hook(ca="Cg=="), "caBundle: this holds no certificate"),
    "a key for a CA": (with_hook(ca="-----BEGIN PRIVATE KEY-----"), "never stored"),
    "a long timeout": (with_hook(timeoutSeconds=31), "timeoutSeconds"),
    "no known version": (with_hook(admissionReviewVersions=["v2"]), "add v1 or v1beta1"),
    "half a rule": (with_hook(rules=[{"resources": ["pods"]}]), "needs operations"),
    "a misspelt field": (with_hook(failurPolicy="Fail"), "did you mean 'failurePolicy'?"),
    "a bad condition": (
        with_hook(matchConditions=[{"name": "a", "expression": "1 +"}]),
        "matchConditions[0]",
    ),
    "one name twice": ({"webhooks": [hook(), hook()]}, "webhooks[1].name: two webhooks"),
    "the other kind": ({"kind": "MutatingWebhookConfiguration"}, "takes a ValidatingWebhookConfiguration"),
    "a file": ({"kubeConfigFile": "hooks.yaml"}, "may not name a file"),
    "a bare Secret": ({"credentials": {"*": "client"}}, "write NAMESPACE/NAME"),
    "no port": ({"serviceAddresses": {"*": "proxy"}}, "write HOST:PORT"),
    "a backend's file": ({"imagePolicy": {"kubeConfigFile": "a"}}, "may not name a file"),
    "no backend": ({"imagePolicy": {"defaultAllow": True}}, "the backend is missing"),
    "credentials in the clear": ({"imagePolicy": {"url": "http://a", "secret": "a/b"}}, "only over TLS"),
    "a long TTL": ({"imagePolicy": {"url": "https://a", "allowTTL": 1801}}, "allowTTL"),
}


@pytest.mark.parametrize("config, text", MISTAKES.values(), ids=list(MISTAKES))
def test_mistakes(config, text):
    with pytest.raises(Invalid) as caught:
        compiled(config, IMAGES if "imagePolicy" in config else VALIDATING)
    assert text in str(caught.value)


def test_registration_fails_closed_only_where_a_hook_does():
    lenient = hook("b", failurePolicy="Ignore", rules=[POD_WRITES | {"resources": ["services"]}])
    claims = claims_of(compiled({"webhooks": [hook(), lenient]}), Phase.VALIDATE, Discovery(()), ())
    resources = {policy: {claim.cell.resource for claim in found} for policy, found in claims.items()}
    assert resources == {"Fail": {"pods"}, "Ignore": {"services"}}


def test_a_hook_that_points_back_is_flagged(monkeypatch, tmp_path, ca):
    monkeypatch.setenv("GATEHOUSE_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("GATEHOUSE_WEBHOOK_SERVICE", "gatehouse/webhook")
    webhooks = [
        hook("by-address", clientConfig={"service": {"namespace": "gatehouse", "name": "webhook"}}),
        hook("by-ca", "https://127.0.0.1:8443/validate", ca),
        hook("another", "https://127.0.0.1:9443/validate"),
    ]
    [lack] = lacking(
        compiled({"webhooks": webhooks}),
        Connection(allowed_hosts=("*",)),
        partial(Overlaps, config.registration, config.data),
    )
    assert [text.partition(",")[0] for text in lack.messages()] == [
        f"{VALIDATING}: the webhook {name} points back at Gatehouse" for name in ("by-address", "by-ca")
    ]


@pytest.mark.parametrize("allowed, told", [((), True), (("policy/*",), False)])
def test_a_secret_that_is_not_allowed_is_flagged(allowed, told):
    release = compiled(with_hook() | {"credentials": {"*": "policy/client"}})
    lacks = lacking(
        release,
        Connection(allowed_hosts=("*",), allowed_secrets=allowed),
        partial(Overlaps, config.registration, config.data),
    )
    text = f"{VALIDATING}: it uses the Secret policy/client; the server needs --allow-secret policy/client"
    assert [(lack.messages(), lack.blocks) for lack in lacks] == [([text], False)] * told


@pytest.mark.parametrize("name, told", [("granted", False), ("other", True)])
def test_credentials_take_the_right_to_get_that_one_secret(tmp_path, name, told):
    def authorize(call):
        asked = json.loads(call.body)["spec"]["resourceAttributes"] if call.body else {}
        allowed = asked.get("resource") != "secrets" or asked["name"] == "granted"
        call.reply(200, json.dumps({"items": [], "metadata": {}, "status": {"allowed": allowed}}).encode())

    release = compiled(with_hook() | {"credentials": {"*": f"policy/{name}"}})
    with serving(authorize) as server:
        write_credentials(tmp_path, server.url)
        allowed = {"allowed_hosts": ("*",), "allowed_secrets": ("policy/*",)}
        lacks = lacking(
            release,
            Connection(tmp_path / "admin.kubeconfig", **allowed),
            partial(Overlaps, config.registration, config.data),
        )
    text = f"{VALIDATING}: Gatehouse may not get secrets/other in policy; grant that to its account"
    assert [(lack.messages(), lack.blocks) for lack in lacks] == [([text], True)] * told


def imported(folder, plugin, config, user=None, cluster=None):
    kubeconfig = {
        "clusters": [
            {"name": "a", "cluster": {"server": "https://images.example.com/check", **(cluster or {})}}
        ],
        "users": [{"name": "*.svc", "user": user or {}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    config = {"kubeConfigFile": "kubeconfig", **config}
    config = (
        {"imagePolicy": config} if plugin == IMAGES else {"kind": "WebhookAdmissionConfiguration", **config}
    )
    head = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration"}
    (folder / "a.json").write_text(
        json.dumps(head | {"plugins": [{"name": plugin, "configuration": config}]})
    )
    return convert(read_path(folder / "a.json").documents)


def test_an_import_keeps_the_address_and_the_ca_and_nothing_secret(tmp_path, ca):
    user, cluster = {"token": "hunter2"}, {"certificate-authority": "tls/ca.crt"}
    results = (
        imported(tmp_path, IMAGES, {"secret": "a/b", "denyTTL": 5}, user, cluster),
        imported(tmp_path, VALIDATING, {"credentials": {"*.svc": "a/b"}}, user),
    )
    assert [result.chains[0].body["spec"]["steps"][0]["config"] for result in results] == [
        {
            "imagePolicy": {
                "url": "https://images.example.com/check",
                "caBundle": ca,
                "secret": "a/b",
                "denyTTL": 5,
            }
        },
        {"kind": "WebhookAdmissionConfiguration", "credentials": {"*.svc": "a/b"}},
    ]


REFUSED = {  # name: (plugin, config, user, cluster, part of the error)
    "exec": (VALIDATING, {"credentials": {"*.svc": "a/b"}}, {"exec": {"command": "x"}}, None, "has exec"),
    "auth-provider": (IMAGES, {}, {"auth-provider": {"name": "x"}}, None, "has auth-provider"),
    "tokenFile": (IMAGES, {"secret": "a/b"}, {"tokenFile": "token"}, None, "has tokenFile"),
    "a key": (VALIDATING, {}, {"client-key-data": "hunter2"}, None, "create secret tls NAME"),
    "a token": (IMAGES, {}, {"token": "hunter2"}, None, "add `secret: NAMESPACE/NAME`"),
    "no verification": (IMAGES, {}, None, {"insecure-skip-tls-verify": True}, "is not supported"),
    "a missing CA": (IMAGES, {}, None, {"certificate-authority": "gone"}, "gone cannot be read"),
    "a missing file": (VALIDATING, {"kubeConfigFile": "gone"}, None, None, "there is no such file"),
}


@pytest.mark.parametrize("plugin, config, user, cluster, text", REFUSED.values(), ids=list(REFUSED))
def test_kubeconfigs_that_are_refused(tmp_path, plugin, config, user, cluster, text):
    result = imported(tmp_path, plugin, config, user, cluster)
    [error] = map(str, result.errors)
    assert (text in error, "hunter2" in error, result.chains) == (True, False, []), error
