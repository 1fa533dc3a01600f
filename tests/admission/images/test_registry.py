"""The registry client, through a gate in front of the real registry."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import orjson
import pytest

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.connection import Connection
from admission.cluster.queries import HttpCall
from admission.engine.decide import decide
from admission.images.queries import ImageData, RegistryAccess
from admission.images.service import Images
from admission.offline.file_cluster import FileCluster
from devtools.credentials import write_credentials
from devtools.process import free_port
from tests.admission.images.authority import b64, new_key, pem
from tests.admission.images.support import (
    INDEX,
    by_key,
    cel,
    cel_key,
    classic,
    request_for,
    running,
    submit,
    tag_of,
    verdict,
)
from tests.support.engine import release_of

PASSWORD = "correct-horse"
BASIC = "Basic " + b64(f"robot:{PASSWORD}".encode())


def check(shop, cluster, *images, **options):
    return verdict(submit(release_of(classic(by_key(shop.key), **options)), running(*images), cluster))


def answering(part, status, body=b"{}", **headers):
    return lambda call: (status, body, headers) if part in call.path else None


TROUBLE = {  # name: (what the gate does, the error)
    "overloaded": (answering("manifests/signed", 503, b"internal detail"), "answered with the status 503"),
    "signatures overloaded": (answering(".sig", 429), "answered with the status 429"),
    "signatures forbidden": (answering(".sig", 403), "refuses access to bundle; if it is private, give a pull secret"),
    "referrers broken": (answering("referrers", 500), "answered with the status 500"),
    "blob lost": (answering("blobs", 404), "has lost the blob"),
    "blob swapped": (answering("blobs", 200), "sent something else for sha256:"),
    "a web page": (answering(".sig", 200, b"<html>"), "sent something other than a JSON object"),
    "huge manifest": (answering(".sig", 200, b" " * (4 * 2**20 + 1)), "past the limit of 4,194,304 bytes"),
    "endless pages": (answering("referrers", 200, Link='</next?page=2>; rel="next"'), "past the limit of 10 pages"),
    "too many": (answering("referrers", 200, orjson.dumps({"manifests": [{}] * 101})), "than the limit of 100"),
    "path in a digest": (answering("referrers", 200, b'{"manifests": [{"digest": "../../x"}]}'), "malformed digest"),
}  # fmt: skip


@pytest.mark.parametrize("intercept, error", TROUBLE.values(), ids=list(TROUBLE))
def test_trouble_is_an_error_and_never_a_verdict(shop, cluster, gate, intercept, error):
    found = check(shop, cluster, f"{gate(intercept).place}/bundle:signed")
    assert found.startswith("error: ")
    assert error in found
    assert "internal detail" not in found


@pytest.mark.parametrize("family", ["classic", "cel", "cel, not required"])
@pytest.mark.parametrize(
    "failure_policy, beside, status",
    [("Fail", "signed", "error"), ("Ignore", "signed", "pass"), ("Ignore", "unsigned", "fail:")],
)
def test_a_registry_that_is_down_follows_the_failure_policy(
    shop, cluster, family, failure_policy, beside, status
):
    policy = classic(by_key(shop.key)) if family == "classic" else cel(cel_key(shop.key))
    policy["spec"]["failurePolicy"] = failure_policy
    if family == "cel, not required":
        policy["spec"]["validationConfigurations"] = {"required": False}
    manifest = running(f"127.0.0.1:{free_port()}/app:v1", shop.image(f"tag:{beside}"))
    assert verdict(submit(release_of(policy), manifest, cluster))[:5] == status


@pytest.mark.parametrize("family", ["classic", "cel"])
def test_a_reference_that_cannot_be_read_is_a_failure_even_where_errors_are_ignored(shop, cluster, family):
    policy = classic(by_key(shop.key)) if family == "classic" else cel(cel_key(shop.key))
    policy["spec"]["failurePolicy"] = "Ignore"
    manifest = running(shop.image("TYPO:v1"), shop.image("tag:unsigned"))
    assert verdict(submit(release_of(policy), manifest, cluster)).startswith("fail: ")


def test_an_update_may_keep_a_reference_that_cannot_be_read(shop, cluster):
    release, manifest = release_of(classic(by_key(shop.key))), running("TYPO")
    assert "spec.containers[0].image: 'TYPO' is not an image" in verdict(submit(release, manifest, cluster))
    assert verdict(submit(release, manifest, cluster, operation="UPDATE")) == "pass"


def test_a_registry_that_hangs_ends_with_the_deadline(shop, cluster, gate):
    released = threading.Event()
    image = f"{gate(lambda call: released.wait(60) and None).place}/tag:signed"
    decision = decide(
        release_of(classic(by_key(shop.key))), request_for(running(image)), cluster, deadline=Deadline(0.3)
    )
    released.set()
    assert verdict(decision).startswith("error: ")
    assert "time limit of 0.3 s" in verdict(decision)


@pytest.mark.parametrize("family", ["classic", "cel", "two policies"])
def test_registries_that_hang_hide_no_other_images_failure(shop, cluster, gate, family):
    released = threading.Event()
    places = [gate(lambda call: released.wait(60) and None).place for _ in range(3)]
    policies = [cel(cel_key(shop.key)) if family == "cel" else classic(by_key(shop.key))]
    if family == "two policies":
        first = classic(by_key(shop.key)) | {"metadata": {"name": "a-first"}}
        first["spec"]["rules"][0]["verifyImages"][0]["imageReferences"] = [f"{one}/*" for one in places]
        policies.append(first)
    for policy in policies:
        policy["spec"]["failurePolicy"] = "Ignore"
    hanging = [f"{place}/tag:v{number}" for place in places for number in range(4)]
    review = request_for(running(*hanging, shop.image("tag:unsigned")))
    decision = decide(release_of(*policies), review, cluster, deadline=Deadline(3))
    released.set()
    assert [one.status for one in decision.denials] == ["fail"]
    assert "it is not signed" in decision.denials[0].outcome.message


@pytest.mark.parametrize("family", ["classic", "cel"])
def test_images_are_checked_in_parallel(shop, cluster, gate, family):
    together = threading.Barrier(2)

    def meet(call):
        if call.path.endswith(("/signed", ".sig")):
            together.wait(8)

    place = gate(meet).place
    policy = classic(by_key(shop.key)) if family == "classic" else cel(cel_key(shop.key))
    manifest = running(f"{place}/tag:signed", f"{place}/bundle:signed")
    assert verdict(decide(release_of(policy), request_for(manifest), cluster)) == "pass"


def test_concurrent_requests_fetch_an_image_once(shop, cluster, gate):
    server = gate()
    image = f"{server.place}/tag@{shop.digests['tag:signed']}"
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(lambda _: check(shop, cluster, image), range(32))) == {"pass"}
    assert [path.split("/")[3] for _, path, *_ in server.calls if path != "/v2/"] == ["manifests", "blobs"]


@pytest.mark.parametrize("options, again", [({}, 0), ({"useCache": False}, 2)])
def test_the_cache_is_by_digest_and_attestor(shop, cluster, gate, options, again):
    server = gate()
    image = f"{server.place}/tag:signed"
    assert check(shop, cluster, image, **options) == "pass"
    server.calls.clear()
    assert check(shop, cluster, image, **options) == "pass"
    paths = [path for _, path, *_ in server.calls]
    assert (paths[0], sum(path.endswith(".sig") for path in paths)) == ("/v2/tag/manifests/signed", again)
    assert "not with this key" in verdict(
        submit(release_of(classic(by_key(pem(new_key())))), running(image), cluster)
    )


def test_the_referrers_api_in_pages_and_a_registry_with_no_digest_header(shop, registry, cluster, gate):
    index = orjson.dumps(registry.get("bundle", tag_of({"digest": shop.digests["bundle:signed"]})))

    def modern(call):
        if "referrers" in call.path:
            return (
                (200, index, {})
                if "page=2" in call.path
                else (200, b"{}", {"Link": '</v2/x?page=2>; rel="next"'})
            )
        return (200, b"", {}) if call.command == "HEAD" else answering("manifests/sha256-", 404)(call)

    assert check(shop, cluster, f"{gate(modern).place}/bundle:signed") == "pass"


def test_an_index_is_verified_as_a_whole_and_described_by_its_amd64_image(registry, authority, cluster):
    platforms = {"arm64": "1", "amd64": "2"}
    listed = [
        registry.image("multi", "", user) | {"platform": {"os": "linux", "architecture": name}}
        for name, user in platforms.items()
    ]
    index, key = registry.put("multi", "v1", {"mediaType": INDEX, "manifests": listed}), new_key()
    registry.attach("multi", index, authority.bundle(index["digest"], key))
    image = f"{registry.host}/multi:v1"
    decision = submit(release_of(classic(by_key(pem(key)))), running(image), cluster)
    assert decision.object["spec"]["containers"][0]["image"] == f"{image}@{index['digest']}"
    data = cluster.answer(ImageData(image), Deadline())
    assert (data["configData"]["config"], data["imageIndex"]["manifests"]) == ({"User": "2"}, listed)
    assert (data["resolvedImage"], data["identifier"]) == (f"{registry.host}/multi@{index['digest']}", "v1")
    assert cluster.answer(ImageData(f"{registry.host}/multi:v2"), Deadline()) is None


def test_a_private_ca(shop, connect, gate, tmp_path):
    write_credentials(tmp_path, "")
    image = f"{gate(tls_folder=tmp_path).place}/tag:signed"
    assert "certificate verify failed" in check(shop, connect(), image)
    assert check(shop, connect(registry_ca=tmp_path / "tls.crt"), image) == "pass"


def secret(namespace, name, key, text):
    metadata = {"namespace": namespace, "name": name}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {key: b64(text.encode())}}


def docker_config(host, password=PASSWORD):
    return orjson.dumps(
        {"auths": {f"https://{host}/v1/": {"auth": b64(f"robot:{password}".encode())}}}
    ).decode()


class Surroundings(FileCluster):
    """Registries, with these Secrets in the cluster."""

    def __init__(self, secrets, **fields):
        connection = Connection(**{"allowed_hosts": ("127.0.0.1",)} | fields)
        super().__init__(behind=Images(FileCluster(secrets), connection))
        self.close = self._behind.close


@pytest.fixture
def private(gate, registry):
    """A registry with a token service and a storage host, each on a port of its own."""
    storage = gate()
    tokens = gate(
        lambda call: (
            (200, b'{"token": "t0ken"}', {}) if call.headers["Authorization"] == BASIC else (401, b"", {})
        )
    )

    def guard(call):
        if call.headers["Authorization"] != "Bearer t0ken":
            return (
                401,
                b"",
                {"WWW-Authenticate": f'Bearer realm="{tokens.url}/token",service="tests",scope="a,b"'},
            )
        return (307, b"", {"Location": storage.url + call.path}) if "blobs" in call.path else None

    server = gate(guard)
    server.tokens, server.storage = tokens, storage
    return server


def naming(*secrets):
    return {"imageRegistryCredentials": {"secrets": list(secrets)}}


ACCESS = {  # name: (options of the policy, the pod's pull secret, --allow-secret, text in the verdict)
    "anonymous": ({}, "", "", "if it is private, give a pull secret"),
    "bare name": (naming("pull"), "", "ops/*", "pass"),
    "full name": (naming("ops/pull"), "", "ops/pull", "pass"),
    "not allowed": (naming("ops/pull"), "", "shop/*", "allow it with --allow-secret ops/pull"),
    "missing": (naming("ops/none"), "", "ops/*", "there is no Secret ops/none"),
    "wrong password": (naming("ops/stale"), "", "ops/*", "check the credentials"),
    "for another registry": (naming("ops/other"), "", "ops/*", "give a pull secret"),
    "malformed": (naming("ops/broken"), "", "ops/*", "the Secret ops/broken is not in the form"),
    "the pod's": ({}, "pull", "*/pull", "pass"),
    "the pod's, not allowed": ({}, "pull", "ops/*", "give a pull secret"),
    "a tenant's own": (naming("pull") | {"namespace": "shop"}, "", "*/*", "pass"),
    "a tenant naming another's": (naming("ops/pull") | {"namespace": "shop"}, "", "*/*", "may not read outside it"),
}  # fmt: skip


@pytest.mark.parametrize("options, own, allowed, text", ACCESS.values(), ids=list(ACCESS))
def test_pull_secrets(shop, private, options, own, allowed, text):
    configs = {
        "pull": docker_config(private.place),
        "stale": docker_config(private.place, "old"),
        "other": docker_config("other.example"),
        "broken": PASSWORD,
    }
    secrets = [
        secret(home, name, ".dockerconfigjson", config)
        for name, config in configs.items()
        for home in ("ops", "shop")
    ]
    manifest = running(f"{private.place}/tag:signed", imagePullSecrets=[{"name": own}] if own else [])
    with closing(Surroundings(secrets, allowed_secrets=(allowed,))) as cluster:
        decision = submit(release_of(classic(by_key(shop.key), **options)), manifest, cluster)
    assert text in verdict(decision)
    assert not any(leak in f"{decision.facts} {verdict(decision)}" for leak in (PASSWORD, BASIC[6:], "t0ken"))
    assert [headers["Authorization"] for _, _, headers, *_ in private.storage.calls] == [None] * (
        text == "pass"
    )


@pytest.mark.parametrize("namespace, text", [("", "pass"), ("shop", "give a pull secret")])
def test_basic_authentication_from_a_file_is_not_for_tenants(shop, connect, gate, tmp_path, namespace, text):
    server = gate(
        lambda call: call.headers["Authorization"] != BASIC and (401, b"", {"WWW-Authenticate": "Basic"})
    )
    (tmp_path / "config.json").write_text(docker_config(server.place))
    cluster = connect(registry_config=tmp_path / "config.json")
    assert text in check(shop, cluster, f"{server.place}/tag:signed", namespace=namespace)


@pytest.mark.parametrize("left_out", ["registry", "tokens", "storage"])
def test_every_host_must_be_allowed(shop, connect, private, tmp_path, left_out):
    servers = {"registry": private, "tokens": private.tokens, "storage": private.storage}
    barred = servers.pop(left_out)
    (tmp_path / "config.json").write_text(docker_config(private.place))
    cluster = connect(
        allowed_hosts=tuple(one.place for one in servers.values()), registry_config=tmp_path / "config.json"
    )
    assert check(shop, cluster, f"{private.place}/tag:signed").endswith(
        f"allow it with --allow-host {barred.place}"
    )
    assert barred.calls == []


def test_the_default_registries_are_closed_to_other_calls(connect, gate, monkeypatch):
    server = gate()
    monkeypatch.setattr("admission.images.service.PUBLIC_REGISTRIES", (server.place,))
    cluster = connect(allowed_hosts=())
    assert (
        cluster.answer(ImageData(f"{server.place}/tag:signed", RegistryAccess()), Deadline())["tag"]
        == "signed"
    )
    with pytest.raises(LookupFailed, match="may not be called"):
        cluster.answer(HttpCall(f"{server.url}/v2/"), Deadline())


KEY_SECRETS = {  # name: (the entry's keys, the policy's namespace, text in the verdict)
    "reference": ({"secret": {"namespace": "ops", "name": "key"}}, "", "pass"),
    "k8s://": ({"publicKeys": "k8s://ops/key"}, "", "pass"),
    "missing": ({"kms": "k8s://ops/none"}, "", "error: there is no Secret ops/none"),
    "no key": ({"publicKeys": "k8s://ops/password"}, "", "error: the attestor cannot be used: this is no public key in PEM form"),
    "a tenant naming another's": ({"publicKeys": "k8s://ops/key"}, "shop", "error: a policy in the namespace 'shop' may not read outside it"),
}  # fmt: skip


@pytest.mark.parametrize("keys, namespace, expected", KEY_SECRETS.values(), ids=list(KEY_SECRETS))
def test_keys_in_secrets(shop, keys, namespace, expected):
    secrets = [
        secret("ops", "key", "cosign.pub", shop.key),
        secret("ops", "password", "cosign.pub", PASSWORD),
    ]
    release = release_of(classic({"keys": keys | {"rekor": {"ignoreTlog": True}}}, namespace=namespace))
    with closing(Surroundings(secrets)) as cluster:
        decision = submit(release, running(shop.image("tag:signed")), cluster)
    assert verdict(decision) == expected
    assert base64.b64encode(shop.key.encode()).decode() not in str(decision.facts)
    assert shop.key.split("\n")[1] not in str(decision.facts)
