"""A real kube-apiserver, `gatehouse serve`, a real registry, and cosign's signatures."""

import base64

import orjson
import pytest

from devtools.process import wait_until
from tests.admission.images.authority import ISSUER, b64, new_key, pem
from tests.admission.images.support import all_of, cel, cel_key, classic, running
from tests.support.loopback import serving

SPACES = ("classic", "cel", "other-key", "keyless")


def only_in(space, policy):
    policy["metadata"]["name"] = space
    if rules := policy["spec"].get("rules"):
        rules[0]["match"]["any"][0]["resources"]["namespaces"] = [space]
    else:
        policy["spec"]["matchConditions"] = [
            {"name": "here", "expression": f"request.namespace == '{space}'"}
        ]
    return policy


@pytest.fixture(scope="module")
def guarded(new_control_plane, new_gatehouse, cosign, shop):
    plane = new_control_plane()
    for space in SPACES:
        plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": space}})
    key = {"metadata": {"name": "key"}, "data": {"cosign.pub": b64(shop.key.encode())}}
    plane.request("POST", "/api/v1/namespaces/default/secrets", key)
    server = new_gatehouse("--allow-host=127.0.0.1", f"--trust-root={cosign.trust_root}", cluster=plane)
    by_secret = {"keys": {"secret": {"namespace": "default", "name": "key"}, "rekor": {"ignoreTlog": True}}}
    policies = (
        classic(by_secret),
        cel(cel_key(shop.key)),
        cel(cel_key(pem(new_key()))),
        classic(attestors=all_of({"keyless": {"issuer": ISSUER, "subject": "dev@example.com"}})),
    )
    server.publish(*map(only_in, SPACES, policies))
    return server


def create(guarded, space, image, **metadata):
    manifest = running(image) | {"metadata": {"generateName": "web-", **metadata}}
    return guarded.cluster.request("POST", f"/api/v1/namespaces/{space}/pods", manifest)


def refusal(reply):
    assert reply.status == 403, reply.body
    return reply.body["message"]


each_form = pytest.mark.parametrize("form", ["bundle", "tag"])
each_kind = pytest.mark.parametrize("space", ["classic", "cel"])


@each_form
@each_kind
def test_signed_is_admitted_and_pinned(guarded, shop, space, form):
    reply = create(guarded, space, shop.image(f"{form}:signed"))
    assert reply.status == 201, reply.body
    assert reply.body["spec"]["containers"][0]["image"] == shop.pinned(f"{form}:signed")


@each_form
@pytest.mark.parametrize(
    "space, tag, cause",
    [
        ("classic", "unsigned", "it is not signed"),
        ("cel", "unsigned", "it is not signed"),
        ("classic", "copied", "the signature is for another image"),
        ("cel", "copied", "the signature is for another image"),
        ("other-key", "signed", "not with this key"),
    ],
)
def test_refusals(guarded, shop, space, form, tag, cause):
    assert cause in refusal(create(guarded, space, shop.image(f"{form}:{tag}")))


def test_the_wrong_identity_is_refused(guarded, registry, authority):
    replies = []
    for name in ("dev", "ops"):
        image, key = registry.image("people", name), new_key()
        bundle = authority.bundle(image["digest"], key, authority.issue(key, f"{name}@example.com"))
        registry.attach("people", image, bundle)
        replies.append(create(guarded, "keyless", f"{registry.host}/people:{name}"))
    assert replies[0].status == 201
    assert "the signer is 'ops@example.com'" in refusal(replies[1])


@each_kind
def test_a_moved_tag_is_refused(guarded, registry, shop, space):
    image = f"{registry.host}/tag:moving"
    registry.put("tag", "moving", registry.get("tag", "signed"))
    assert create(guarded, space, image).status == 201
    registry.image("tag", "moving")
    assert "it is not signed" in refusal(create(guarded, space, image))


@each_kind
def test_a_debug_container_is_verified(guarded, shop, space):
    name = create(guarded, space, shop.image("tag:signed")).body["metadata"]["name"]

    def debug(tag):
        patch = {"spec": {"ephemeralContainers": [{"name": "debug", "image": shop.image(f"tag:{tag}")}]}}
        return guarded.cluster.request(
            "PATCH", f"/api/v1/namespaces/{space}/pods/{name}/ephemeralcontainers", patch
        )

    assert "it is not signed" in refusal(debug("unsigned"))
    assert debug("signed").body["spec"]["ephemeralContainers"][0]["image"] == shop.pinned("tag:signed")


@pytest.mark.parametrize("subresource", ["status", "resize"])
def test_a_write_that_mutators_do_not_see_cannot_unpin_the_image(guarded, shop, subresource):
    made = create(guarded, "classic", shop.image("tag:signed")).body
    path = f"/api/v1/namespaces/classic/pods/{made['metadata']['name']}"
    made["spec"]["containers"][0]["image"] = shop.image("tag:unsigned")
    assert guarded.cluster.request("PUT", f"{path}/{subresource}", made).status in (200, 422)
    stored = guarded.cluster.request("GET", path).body
    assert stored["spec"]["containers"][0]["image"] == shop.pinned("tag:signed")


def test_a_later_hook_cannot_swap_the_image(guarded, shop):
    def swap(call):
        patch = [{"op": "replace", "path": "/spec/containers/0/image", "value": shop.pinned("tag:unsigned")}]
        response = {"uid": orjson.loads(call.body)["request"]["uid"], "allowed": True}
        response |= {"patchType": "JSONPatch", "patch": b64(orjson.dumps(patch))}
        call.reply(
            body=orjson.dumps(
                {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
            )
        )

    plane = guarded.cluster
    with serving(swap, tls_folder=plane.folder) as server:
        hook = {
            "name": "swap.example.com",
            "clientConfig": {
                "url": server.url,
                "caBundle": base64.b64encode((plane.folder / "tls.crt").read_bytes()).decode(),
            },
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
            ],
            "objectSelector": {"matchLabels": {"swap": "yes"}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
        assert (
            plane.request("POST", path, {"metadata": {"name": "zz-swap"}, "webhooks": [hook]}).status == 201
        )
        reply = wait_until(
            lambda: (
                (one := create(guarded, "classic", shop.image("tag:signed"), labels={"swap": "yes"}))
                and server.calls
                and one
            )
        )
    assert "it is not signed" in refusal(reply)


def test_a_replay_uses_the_recorded_results(guarded, shop, tmp_path):
    name = create(guarded, "cel", shop.image("tag:signed")).body["metadata"]["name"]
    wait_until(lambda: any(row["name"] == name for row in guarded.decisions()))
    (tmp_path / "same.json").write_bytes(orjson.dumps(only_in("cel", cel(cel_key(shop.key), "false"))))
    counts = orjson.loads(guarded.run("replay", tmp_path / "same.json", "-o", "json", check=False).stdout)
    assert counts["newly_denied"] > 0
    assert (counts["newly_allowed"], counts["unknown"]) == (0, 0)
