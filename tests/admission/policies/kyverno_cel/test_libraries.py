"""Kyverno's CEL libraries. Those that need no cluster must also hold in Kyverno's own command."""

import base64
import gzip
import json
import re
from datetime import UTC, datetime

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from admission.base.limits import MAX_STRING_LENGTH
from admission.cluster.queries import NAMESPACES, Access, ApiCall, HttpCall, Now, Read, Seed
from admission.offline.file_cluster import FileCluster
from tests.admission.policies.cel.support import document, found, mutator, named, validator
from tests.support.engine import Answers, mutate, pod, release_of, validate

DIGEST = f"sha256:{'a' * 64}"
TRUTHS = [
    "image('nginx').registry() == 'index.docker.io' && image('nginx').repository() == 'library/nginx'",
    "image('docker.io/team/app').registry() == 'index.docker.io'",
    "image('nginx').tag() == 'latest' && image('nginx').digest() == '' && !image('nginx').containsDigest()",
    "image('ghcr.io:443/team/app:1').registry() == 'ghcr.io:443' && image('team/app:1').identifier() == '1'",
    f"image('app:1@{DIGEST}').tag() == '' && image('app:1@{DIGEST}').identifier() == '{DIGEST}'",
    f"parseImageReference('app@{DIGEST}').containsDigest()",
    "isImage('nginx') && !isImage('Nginx') && !isImage('nginx:')",
    "['nginx'].map(image, image + ':1') == ['nginx:1']",
    "parseServiceAccount('system:serviceaccount:shop:web').Namespace == 'shop'",
    "parseServiceAccount('system:serviceaccount:shop:web').Name == 'web'",
    "parseServiceAccount('dev:a').Name == '' && parseServiceAccount('system:serviceaccount:a').Namespace == ''",
    "md5('a') == '0cc175b9c0f1b6a831c399e269772661'",
    "sha1('a').startsWith('86f7e437') && sha256('a').startsWith('ca978112')",
    """json.unmarshal('{"a": [1, true]}').a[0] + 0.5 == 1.5""",
    r"yaml.parse('a:\n- b: 2\n  c: yes').a[0].b + 0.5 == 2.5",
    "math.round(10.125, 2) == 10.13 && math.round(12345.6789, -2) == 12300.0 && math.round(-2.5, 0) == -3.0",
    "random().matches('^[0-9a-z]{8}$') && random('[A-C]{3}-[0-9]{2}').matches('^[A-C]{3}-[0-9]{2}$')",
    "random('[a-z]{20}') != random('[a-z]{20}')",
    "listObjToMap([{'k': 'a'}, {'k': 'b'}], [{'v': '1'}, {'v': '2'}], 'k', 'v')['b'] == '2'",
    "time.now() > timestamp('2025-01-01T00:00:00Z')",
    "time.truncate(timestamp('2025-01-02T03:45:27Z'), duration('1h')) == timestamp('2025-01-02T03:00:00Z')",
    "time.truncate(timestamp('2025-01-02T03:45:27Z'), duration('168h')) == timestamp('2024-12-30T00:00:00Z')",
    "time.toCron(timestamp('2025-01-05T15:30:00Z')) == '30 15 5 1 0'",
    "x509.decode(object.metadata.annotations.pem).Issuer.CommonName == 'shop.example'",
    "x509.decode(object.metadata.annotations.pem).PublicKey.E + 1.0 == 65538.0",
    "timestamp(x509.decode(object.metadata.annotations.pem).NotAfter).getFullYear() == 2030",
]


@pytest.fixture(scope="module")
def certified_pod():
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string("CN=shop.example")
    start, end = (datetime(year, 6, 1, tzinfo=UTC) for year in (2020, 2030))
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).sign(
        key, hashes.SHA256()
    )
    return pod(annotations={"pem": certificate.public_bytes(serialization.Encoding.PEM).decode()})


@pytest.mark.parametrize("expression", TRUTHS)
def test_true_here(expression, certified_pod):
    assert found(validate(release_of(validator(expression)), certified_pod)) == ["pass"]


@pytest.mark.servers
def test_true_in_kyverno(kyverno, tmp_path, certified_pod):
    policies = (validator(expression, name=f"truth-{index}") for index, expression in enumerate(TRUTHS))
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump_all(policies))
    (tmp_path / "pod.yaml").write_text(yaml.safe_dump(certified_pod))
    done = kyverno("apply", "policy.yaml", "-r", "pod.yaml", "-p", cwd=tmp_path)
    results = yaml.safe_load(done.stdout)["results"]
    assert [result for result in results if result["result"] != "pass"] == []
    assert len(results) == len(TRUTHS)


ERRORS = {
    "image('No Image').tag() == ''": "is not an image reference",
    "json.unmarshal('{') == 1": "the text is not JSON: line 1, column 2",
    "yaml.parse('a: [') == 1": "the text cannot be read as YAML",
    "math.round(1.0, 400) == 1.0": "at most 300 places",
    "random('[') == ''": "random(): ",
    "listObjToMap([{}], [], 'k', 'v') == {}": "lists of one length",
    "listObjToMap([{}], [{}], 'k', 'v') == {}": "needs a string at 'k'",
    "listObjToMap([1], [1], 'k', 'v') == {}": "takes lists of maps",
    "x509.decode('text') == 1": "x509.decode(): ",
    "resource.Get('v1', 'configmaps', 'shop', 'none') == {}": 'configmaps "none" not found',
    "resource.Get('v1', 'configmaps', 'shop', '') == {}": 'configmaps "" not found',
    "resource.List('v1', 'pods', '', {'a': 1}) == {}": "the labels must be a map of strings",
    "resource.List(resource.ToGVR('a/v1', 'B'), '') == {}": "does not serve the kind B of a/v1",
    "http.Get('no url') == 1": "the URL has no host",
    "authorizer.path(' ').check('get').allowed()": "path must not be empty",
}


@pytest.mark.parametrize("expression, text", ERRORS.items(), ids=list(ERRORS))
def test_errors(expression, text):
    (result,) = found(validate(release_of(validator(expression)), pod(), FileCluster()))
    assert result.startswith("error: ")
    assert text in result


def config_map(name, namespace, **labels):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def access(**spec):
    return Access(json.dumps(spec, sort_keys=True, separators=(",", ":")))


SERVICE = "https://ledger.example/a"
ENTRY = document(
    "kyverno.io/v2",
    "GlobalContextEntry",
    "maps",
    {
        "kubernetesResource": {"version": "v1", "resource": "configmaps", "namespace": "shop"},
        "projections": [{"name": "names", "jmesPath": "[].metadata.name"}],
    },
)
CLUSTER = FileCluster(
    [config_map("a", "shop", on="yes"), config_map("b", "shop"), config_map("c", "depot")],
    images=[{"image": "nginx:1.27", "config": {"os": "linux"}}],
    behind=Answers(
        {
            HttpCall(SERVICE): {"status": 200, "body": {"n": 1}},
            HttpCall(SERVICE, headers=(("A", "b"),), ca_bundle="pem"): {"status": 200, "body": [2]},
            HttpCall(SERVICE, "POST", body='{"pod":"web"}'): {"status": 201, "body": "seen"},
            ApiCall("/apis/a.b/v1/namespaces/shop/cs", "POST", "{}"): {"made": True},
            access(user="dev"): {"allowed": True},
            access(
                user="",
                resourceAttributes={
                    "resource": "pods",
                    "verb": "list",
                    "labelSelector": {"rawSelector": "a=b"},
                },
            ): {"allowed": False, "reason": "no", "evaluationError": "oops"},
        }
    ),
    complete=False,
)
MAPS = Read("v1", "configmaps", namespace="shop")
LISTED = Read("v1", "configmaps", namespace="shop", verb="list")
WATCHED = Read("v1", "configmaps", namespace="shop", verb="list", cached=True)
REVIEWS = Read("authorization.k8s.io/v1", "subjectaccessreviews", verb="create")
LOOKUPS = [  # the policy's namespace, a true expression, and the read or host that the rule declares
    (None, "resource.Get('v1', 'configmaps', 'shop', 'a').metadata.labels.on == 'yes'", MAPS),
    (None, "size(resource.List('v1', 'configmaps', '').items) == 3", Read("v1", "configmaps", verb="list")),
    (None, "size(resource.List('v1', 'configmaps', 'shop', {'on': 'yes'}).items) == 1", LISTED),
    (
        None,
        "has(resource.Get(resource.ToGVR('v1', 'ConfigMap'), 'depot', 'c').kind)",
        Read("v1", kind="ConfigMap"),
    ),
    (
        None,
        "resource.Post('a.b/v1', 'cs', 'shop', {}).made",
        Read("a.b/v1", "cs", namespace="shop", verb="create"),
    ),
    (
        None,
        "resource.Post('authorization.k8s.io/v1', 'subjectaccessreviews', {'spec': {'user': 'dev'}}).status.allowed",
        REVIEWS,
    ),
    ("shop", "resource.Get('v1', 'configmaps', 'b').metadata.name == 'b'", MAPS),
    ("shop", "size(resource.List('v1', 'configmaps').items) == 2", LISTED),
    ("shop", "size(resource.List('v1', 'configmaps', {'on': 'yes'}).items) == 1", LISTED),
    ("shop", "resource.Post('a.b/v1', 'cs', {}).made", Read("a.b/v1", "cs", namespace="shop", verb="create")),
    (None, "namespaceObject.metadata.name == 'shop'", NAMESPACES),
    (
        None,
        "cel.bind(d, authorizer.group('').resource('pods').labelSelector('a=b').check('list'),"
        " !d.allowed() && d.errored() && d.reason() + d.error() == 'nooops')",
        REVIEWS,
    ),
    (
        None,
        "size(globalContext.Get('maps', '')) == 2 && globalContext.Get('maps', 'names') == ['a', 'b']",
        WATCHED,
    ),
    (None, "size(globalContext.Get('ma' + object.kind.replace('Pod', 'ps'))) == 2", WATCHED),
    (None, f"http.Get('{SERVICE}').n + 0.5 == 1.5", "ledger.example"),
    (None, f"http.Client('pem').Get('{SERVICE}', {{'A': 'b'}}) == [2]", "ledger.example"),
    (None, f"http.Post('{SERVICE}', {{'pod': object.metadata.name}}) == 'seen'", "ledger.example"),
    (None, "image.GetMetadata(object.spec.containers[0].image).config.os == 'linux'", "oci://*"),
]


@pytest.mark.parametrize("namespace, expression, need", LOOKUPS, ids=[row[1] for row in LOOKUPS])
def test_lookups(namespace, expression, need):
    release = release_of(validator(expression, namespace=namespace), ENTRY)
    ((_, rule),) = release.active_rules()
    assert found(validate(release, pod(), CLUSTER)) == ["pass"]
    assert rule.reads | rule.hosts == {need}


def test_a_variable_is_looked_up_only_when_read():
    cluster = Answers()
    policy = validator("true || variables.reply", variables=named(reply=f"http.Get('{SERVICE}')"))
    assert (found(validate(release_of(policy), pod(), cluster)), cluster.asked) == (["pass"], [])


def test_time_and_random_values_repeat_with_the_same_facts():
    release = release_of(mutator("Object{metadata: Object.metadata{labels: {random(): string(time.now())}}}"))

    def labels(seed):
        cluster = Answers({Now(): "2030-01-01T12:00:00.25+00:00", Seed(): seed})
        return mutate(release, pod(), cluster).object["metadata"]["labels"]

    assert labels("01") == labels("01") != labels("02")
    assert list(labels("01").values()) == ["2030-01-01T12:00:00.25Z"]


NEWER = [  # than the Kyverno that the tests install
    "hash.md5('a') == md5('a') && hash.sha1('a') == sha1('a') && hash.sha256('a') == sha256('a')",
    "user.parseServiceAccount('system:serviceaccount:shop:web').Name == 'web'",
    "size(random.random()) == 8 && random.random('a{2}') == 'aa'",
    "transform.listObjToMap([{'k': 'a'}], [{'v': '1'}], 'k', 'v') == {'a': '1'}",
    r"""json.marshal({'b': [1, 2.0, null], 'a': '<'}) == r'{"a":"\u003c","b":[1,2,null]}'""",
    "gzip.decompress(gzip.compress('é')) == 'é' && gzip.compress('a') == gzip.compress('a')",
    "gzip.decompress(base64.decode('H4sIAAAAAAAAA0sEAEO+t+gBAAAA')) == 'a'",
    "[1, 2].includes(2) && ![1].includes(2) && 'ab'.includes('ab') && !'ab'.includes('a')",
]


@pytest.mark.parametrize("expression", NEWER)
def test_newer_functions(expression):
    assert found(validate(release_of(validator(expression)), pod())) == ["pass"]


@pytest.mark.parametrize("namespace, expression, need", LOOKUPS, ids=[row[1] for row in LOOKUPS])
def test_lookups_in_lower_case(namespace, expression, need):
    lowered = re.sub(r"\.[A-Z](?=\w+\()", lambda call: call[0].lower(), expression)
    test_lookups(namespace, lowered, need)


@pytest.mark.parametrize(
    "data, cause",
    [(b"plain", "not text that gzip"), (gzip.compress(b"a" * (MAX_STRING_LENGTH + 1)), "limit")],
    ids=["no gzip", "too long"],
)
def test_what_gzip_does_not_give_back(data, cause):
    policy = validator("gzip.decompress(base64.decode(object.metadata.annotations.data)) == ''")
    (result,) = found(
        validate(release_of(policy), pod(annotations={"data": base64.b64encode(data).decode()}))
    )
    assert result.startswith("error") and cause in result


REPLIES = [  # the status, the body, an expression on `reply`, and its result
    (200, {"n": 1}, "reply == {'n': 1}", "pass"),
    (200, {"n": 1}, "reply.statusCode == 200 && reply.n == 1 && reply.body.n == 1", "pass"),
    (200, [1], "reply.body == [1]", "pass"),
    (200, {"body": "own", "statusCode": 7}, "reply.body == 'own' && reply.statusCode == 7", "pass"),
    (404, {"statusCode": 200}, "reply.statusCode == 404", "pass"),
    (404, {"n": 1}, "!has(reply.blocked)", "error: ledger.example answered with the status 404"),
    (429, None, "reply.statusCode != 200", "error: ledger.example answered with the status 429"),
    (503, None, "reply.statusCode != 200", "error: ledger.example answered with the status 503"),
]


@pytest.mark.parametrize("status, body, expression, result", REPLIES)
def test_a_status_reaches_only_a_policy_that_reads_it(status, body, expression, result):
    cluster = Answers({HttpCall(SERVICE, "PUT", body="1"): {"status": status, "body": body}})
    policy = validator(f"cel.bind(reply, http.put('{SERVICE}', 1), {expression})")
    assert found(validate(release_of(policy), pod(), cluster)) == [result]


@pytest.mark.parametrize(
    "expression, status",
    [
        ("globalContext.get('gone', '') == null", "pass"),
        ("object != null && globalContext.get('gone', '') != 'closed'", "error"),
        ("globalContext.get('maps', 'gone') == null", "error"),
    ],
)
def test_a_missing_entry_is_null_only_for_a_policy_that_tests_for_it(expression, status):
    (result,) = validate(release_of(validator(expression), ENTRY), pod(), CLUSTER).results
    assert result.status == status
