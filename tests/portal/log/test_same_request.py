"""Which two calls the page of a decision shows together."""

from datetime import timedelta

import pytest
from django.utils import timezone

from admission.kube.review import Phase
from tests.portal.log.rig import changed, release, step
from tests.support.engine import pod

LABEL = release(
    step("label", lambda review, _: changed(review, ("metadata", "labels", "a"), "b"), Phase.MUTATE)
)


def mutate(name="", app="x", **request):
    return Phase.MUTATE, pod(name, generateName="web-", labels={"app": app}), request


def validate(name, app="x", **request):
    return Phase.VALIDATE, pod(name, generateName="web-", labels={"app": app, "a": "b"}), request


CASES = {  # the calls, a second apart: the pairs
    "a name": ([mutate("a"), mutate("b"), validate("a"), validate("b")], [(0, 2), (1, 3)]),
    "generated names in turn": ([mutate(), validate("web-1"), mutate(), validate("web-2")], [(0, 1), (2, 3)]),
    "generated names at once": (
        [mutate(app="x"), mutate(app="y"), validate("web-1", "x"), validate("web-2", "y")],
        [(0, 2), (1, 3)],
    ),
    "the apiserver refused the first": ([mutate("a"), mutate("a"), validate("a")], [(1, 2)]),
    "no mutator met the second": ([mutate("a"), validate("a"), validate("a")], [(0, 1)]),
    "a dry run and a real one": ([mutate("a", dryRun=True), validate("a")], []),
    "two users": ([mutate("a", userInfo={"username": "other"}), validate("a")], []),
}


@pytest.mark.parametrize("calls, pairs", CASES.values(), ids=list(CASES))
def test_pairs(log, admin_client, calls, pairs):
    start = timezone.now() - timedelta(minutes=1)
    ids = [
        log.add(manifest, LABEL, phase, at=start + timedelta(seconds=n), **request).id
        for n, (phase, manifest, request) in enumerate(calls)
    ]
    log.flush()
    for n, key in enumerate(ids):
        shown = admin_client.get(f"/admin/log/decision/{key}/change/").context["calls"]
        expected = next((pair for pair in pairs if n in pair), (n,))
        assert tuple(ids.index(call["decision"].id.hex) for call in shown) == expected
