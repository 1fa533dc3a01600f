"""External data, from a provider that the test serves on loopback."""

import base64
import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from admission.base import expiring_cache
from admission.cluster.connection import Connection
from admission.cluster.live import Surroundings, open_cluster
from admission.cluster.queries import Get
from admission.cluster.recorded import RecordedCluster, record_facts
from admission.kube.review import Phase
from admission.policies.gatekeeper import provider_calls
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
from tests.support.client_certificates import client_identity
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
        server.folder = folder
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


def annotated(provider, spec=(), **annotations):
    named = {f"gatehouse.dev/{key.replace('_', '-')}": value for key, value in annotations.items()}
    return provider | {
        "metadata": {"name": "scanner", "annotations": named},
        "spec": provider["spec"] | dict(spec),
    }


@pytest.mark.parametrize("annotations, seconds", [({}, 180), ({"cache_seconds": "3600"}, 3600)])
def test_a_value_is_kept_for_a_while_and_an_error_is_not(server, monkeypatch, annotations, seconds):
    clock = SimpleNamespace(monotonic=lambda: clock.now, now=0)
    for module in (provider_calls, expiring_cache):
        monkeypatch.setattr(module, "time", clock)
    release = release_of(ASKING, constraint(), annotated(server.provider, **annotations))
    server.calls.clear()
    with closing(open_cluster(Connection(allowed_hosts=(server.place,)))) as cluster:
        for clock.now, images in ((0, "b bad"), (1, "b"), (seconds - 1, "a b bad"), (seconds, "a b")):
            decision = send(release, running(*images.split()), cluster)
            values = [[key, f"{key}+"] for key in images.split() if key != "bad"]
            assert json.loads(messages(decision)[0])["responses"] == values
    assert [json.loads(call[3])["request"]["keys"] for call in server.calls] == [
        ["b", "bad"],
        ["a", "bad"],
        ["b"],
    ]
    again = send(release, running("a", "b"), RecordedCluster(record_facts(decision.facts)))
    assert messages(again) == messages(decision)


def test_nothing_is_kept_for_a_mutator_or_with_no_seconds(server):
    server.calls.clear()
    for _ in range(2):
        send(release_of(replacing(), server.provider), running("a"), server.cluster, Phase.MUTATE)
        release = release_of(ASKING, constraint(), annotated(server.provider, cache_seconds="0"))
        send(release, running("a"), server.cluster)
    assert len(server.calls) == 4


def test_a_provider_is_shown_the_certificate_in_an_allowed_secret(server, tmp_path):
    certificate, key = (base64.b64encode(file.read_bytes()).decode() for file in client_identity(tmp_path))

    class WithSecret(Surroundings):
        def answer(self, query, deadline):
            if query == Get("v1", "secrets", "policy", "client"):
                return {"data": {"tls.crt": certificate, "tls.key": key}}
            return super().answer(query, deadline)

    def asked(allowed, **annotations):
        release = release_of(
            ASKING, constraint(), annotated(server.provider, {"url": strict.url}, **annotations)
        )
        assert release.rules[-1][1].secrets == set(annotations.values())
        with closing(
            WithSecret(Connection(allowed_hosts=(strict.place,), allowed_secrets=allowed))
        ) as cluster:
            decision = send(release, running("a"), cluster)
        assert not any(query.reads_secret for query in decision.facts.answers)
        return messages(decision)[0]

    with serving(respond, server.folder, tmp_path / "ca.crt") as strict:
        assert "give the Provider the annotation gatehouse.dev/client-certificate" in asked(("*/*",))
        assert "--allow-secret policy/client" in asked((), client_certificate="policy/client")
        assert strict.calls == []
        assert '[["a", "a+"]]' in asked(("policy/*",), client_certificate="policy/client")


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
    provider = document("externaldata", "Provider", "a", {"url": "https://a.example"})
    assert "give NAMESPACE/NAME of a Secret" in mistake(annotated(provider, client_certificate="client"))
    for seconds in ("3m", "3601", "-1"):
        assert "no whole number from 0 to 3600" in mistake(annotated(provider, cache_seconds=seconds))
