import pytest

from admission.replay.pairing import WINDOW_CALLS, WINDOW_MILLISECONDS, pair
from admission.values import with_value
from tests.admission.replay.policies import adds, kyverno, replica
from tests.admission.replay.recording import Recording, with_sidecar
from tests.support.engine import pod

WEB = pod()
RED, BLUE = replica(labels={"colour": "red"}), replica(labels={"colour": "blue"})
MIRRORED = with_value(WEB, ("spec", "containers", 0, "image"), "mirror/nginx:1.27")
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "ci-"}}
OTHER = pod(spec={"containers": [{"name": "db", "image": "postgres"}]})
BUSY = pod(spec={"containers": [{"name": "app", "image": "nginx:1.27", "args": list("abcdef")}]})


def at(version):
    return {"operation": "UPDATE", "old": pod(resourceVersion=version)}


CASES = {  # name: (calls as (phase, object[, request fields]), the calls of each request by position)
    "one request": ([("m", WEB), ("v", WEB)], [[0, 1]]),
    "a generated name": ([("m", RED), ("v", RED)], [[0, 1]]),
    "a generated namespace": ([("m", NAMESPACE), ("v", NAMESPACE)], [[0, 1]]),
    "replicas that overtake each other": (
        [("m", RED), ("m", BLUE), ("v", BLUE), ("v", RED)],
        [[0, 3], [1, 2]],
    ),
    "equal replicas": ([("m", RED), ("m", RED), ("v", RED), ("v", RED)], [[0, 2], [1, 3]]),
    "a later webhook's sidecar": ([("m", WEB), ("v", with_sidecar(WEB))], [[0, 1]]),
    "a later webhook's image": ([("m", WEB), ("v", MIRRORED)], [[0, 1]]),
    "a reinvocation": ([("m", WEB), ("m", with_sidecar(WEB)), ("v", with_sidecar(WEB))], [[0, 1, 2]]),
    "a reinvocation with no validating hook": ([("m", WEB), ("m", with_sidecar(WEB))], [[0, 1]]),
    "a second try with more": (
        [("m", WEB), ("v", WEB), ("m", with_sidecar(WEB)), ("v", with_sidecar(WEB))],
        [[0, 1], [2, 3]],
    ),
    "the same mutating call twice": ([("m", WEB), ("m", WEB)], [[0], [1]]),
    "only validating calls": ([("v", WEB), ("v", WEB)], [[0], [1]]),
    "another user": ([("m", WEB), ("v", WEB, {"userInfo": {"username": "ops"}})], [[0], [1]]),
    "another name": ([("m", WEB), ("v", pod("db"))], [[0], [1]]),
    "another content": ([("m", BUSY), ("v", OTHER)], [[0], [1]]),
    "a dry run": ([("m", WEB, {"dryRun": True}), ("v", WEB)], [[0], [1]]),
    "an update of another version": (
        [("m", WEB, at("1")), ("m", WEB, at("2")), ("v", WEB, at("2"))],
        [[0], [1, 2]],
    ),
    "a deletion": ([("m", WEB, {"operation": "DELETE"}), ("v", WEB, {"operation": "DELETE"})], [[0, 1]]),
    "too late": ([("m", WEB), ("v", WEB, {"after": WINDOW_MILLISECONDS + 1})], [[0], [1]]),
    "a replica whose clock is behind": ([("m", WEB), ("v", WEB, {"after": -300})], [[0, 1]]),
}


def positions(recording):
    ids = [decision.id for decision in recording.decisions]
    return sorted([ids.index(call.id) for call in request.calls] for request in pair(recording.calls()))


@pytest.mark.parametrize("calls, requests", CASES.values(), ids=list(CASES))
def test_each_call_joins_its_request(calls, requests):
    recording = Recording()
    for phase, obj, *fields in calls:
        (recording.mutate if phase == "m" else recording.validate)(obj, **dict(*fields))
    assert positions(recording) == requests
    assert not any(request.ambiguous for request in pair(recording.calls()))


def test_a_reinvocation_after_a_replaced_value_is_known_by_our_patch():
    def mirror(obj):
        return obj | {"spec": MIRRORED["spec"]}

    assert positions(Recording(adds()).send(WEB, other_webhook=mirror)) == [[0, 1, 2]]


def test_a_call_that_was_denied_takes_no_partner():
    recording = Recording(kyverno("broken", mutate={"patchStrategicMerge": {"a": "{{ request.object.b }}"}}))
    assert not recording.mutate(WEB).allowed
    recording.validate(WEB)
    assert positions(recording) == [[0], [1]]


def test_calls_with_no_partner_do_not_pile_up():
    recording = Recording()
    for number in range(WINDOW_CALLS + 50):
        recording.mutate(pod(f"web-{number}"), after=1)
    calls = recording.calls()
    next(pair(calls))
    assert len(list(calls)) == 48
