"""External data, from a provider that the test serves on loopback."""

import base64
import json
from contextlib import closing

import pytest

from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.kube.review import Phase
from admission.rule import Status
from devtools.credentials import write_credentials
from tests.admission.policies.gatekeeper.rig import (
    constraint,
    document,
    messages,
    mistake,
    mutator,
    send,
    template,
)
from tests.support.engine import pod, release_of
from tests.support.loopback import serving

ASKING = template("""
violation[{"msg": sprintf("%v", [reply])}] {
  reply := external_data({"provider": "scanner", "keys": [c.image | c := input.review.object.spec.containers[_]]})
}""")


def respond(call):
    keys = json.loads(call.body)["request"]["keys"]
    if "down" in keys:
        return call.reply(500, b'{"note": "the reply of the provider"}')
    items = [
        {"key": key, "error": "unknown"} if key == "bad" else {"key": key, "value": f"{key}+"} for key in keys
    ]
    return call.reply(
        body=json.dumps({"response": {"idempotent": "odd" not in keys, "items": items}}).encode()
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("provider")
    write_credentials(folder, "https://127.0.0.1")
    with serving(respond, folder) as server:
        spec = {
            "url": server.url,
            "timeout": 5,
            "caBundle": base64.b64encode((folder / "tls.crt").read_bytes()).decode(),
        }
        server.provider = document("externaldata", "Provider", "scanner", spec, "v1beta1")
        with closing(open_cluster(Connection(allowed_hosts=(server.place,)))) as server.cluster:
            yield server


def running(*images):
    return pod(spec={"containers": [{"name": str(n), "image": image} for n, image in enumerate(images)]})


def test_rego_is_given_the_providers_answers(server):
    release = release_of(ASKING, constraint(), server.provider)
    (message,) = messages(send(release, running("good", "bad"), server.cluster))
    expected = {"responses": [["good", "good+"]], "errors": [["bad", "unknown"]]}
    assert json.loads(message) == expected | {"status_code": 200, "system_error": ""}
    assert release.rules[-1][1].hosts == {server.place}


def test_a_call_that_fails_or_is_not_allowed_is_an_error(server):
    release = release_of(ASKING, constraint(), server.provider)
    (result,) = send(release, running("down"), server.cluster).results
    assert (result.status, result.outcome.message) == (
        Status.ERROR,
        "the provider scanner answered with the status 500",
    )
    server.calls.clear()
    with closing(open_cluster(Connection())) as barred:
        assert "--allow-host" in messages(send(release, running("good"), barred))[0]
    assert server.calls == []


def replacing(**external):
    parameters = {"assign": {"externalData": {"provider": "scanner", **external}}}
    return mutator("Assign", "images", "spec.containers[name: *].image", parameters)


ASSIGNED = {  # name: (externalData, images before, images after or None for a refusal)
    "answered": ({}, ["a", "b"], ["a+", "b+"]),
    "an error fails": ({}, ["a", "bad"], None),
    "not idempotent": ({}, ["odd"], None),
    "ignored": ({"failurePolicy": "Ignore"}, ["a", "bad"], ["a+", "bad"]),
    "ignored when down": ({"failurePolicy": "Ignore"}, ["down"], ["down"]),
    "a default": ({"failurePolicy": "UseDefault", "default": "d"}, ["a", "bad"], ["a+", "d"]),
    "a default when down": ({"failurePolicy": "UseDefault", "default": "d"}, ["down"], ["d"]),
    "the user": ({"dataSource": "Username"}, ["a"], ["dev+"]),
}


@pytest.mark.parametrize("external, before, after", ASSIGNED.values(), ids=list(ASSIGNED))
def test_a_mutator_assigns_the_answers(server, external, before, after):
    release = release_of(replacing(**external), server.provider)
    decision = send(release, running(*before), server.cluster, Phase.MUTATE)
    assert (
        [one["image"] for one in decision.object["spec"]["containers"]] if decision.allowed else None
    ) == after


def test_mistakes():
    assert "there is no Provider 'scanner'" in mistake(replacing())
    assert "no https URL" in mistake(document("externaldata", "Provider", "a", {"url": "http://a.example"}))
    spec = {"url": "https://a.example", "caBundle": "junk"}
    assert "caBundle: this holds no certificate" in mistake(document("externaldata", "Provider", "a", spec))
