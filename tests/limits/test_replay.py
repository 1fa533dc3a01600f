"""The limits of a replay."""

import pytest

from admission.replay.comparing import Change, Effect
from admission.replay.findings import RuleAction
from admission.replay.pairing import pair
from admission.replay.tally import Tally
from portal.clusters.models import only_cluster
from portal.replay.jobs import start_replay
from portal.replay.models import Replay
from portal.replay.overwrites import find_overwrites
from portal.replay.reading import Traffic
from tests.admission.replay.policies import adds
from tests.admission.replay.recording import Recording
from tests.portal.replay.fixtures import record  # noqa: F401
from tests.support.engine import pod

PARTNERS = {  # name: (the calls between the two, milliseconds from the one to the other, whether they are joined)
    "in time": (0, 35_000, True),
    "too late": (0, 35_001, False),
    "near enough": (1999, 1, True),
    "too far": (2000, 1, False),
}


@pytest.mark.parametrize("between, after, joined", PARTNERS.values(), ids=list(PARTNERS))
def test_wait_for_a_partner(between, after, joined):
    recording = Recording()
    recording.mutate(pod())
    recording.validate(pod(), after=after)
    first, last = recording.calls()
    other = next(Recording().send(pod("other"), dryRun=True).calls())
    requests = pair([first, *[other] * between, last])
    assert any(request.mutating and request.validating for request in requests) == joined


def tally_of(titles, objects=(None, None)):
    tally, request = Tally(), next(pair(Recording().send(pod()).calls()))
    for title in titles:
        tally.count(request, Change(Effect.NEWLY_DENIED, [RuleAction(title, "denies")], objects))
    return tally.summary()


def examples(*arguments):
    return tally_of(*arguments)["examples"]["newly_denied"]


def diff_of(lines):
    """One line says where the change is, and one is the same in both."""
    return examples(["a"], ({"a": 1}, {"a": 1} | {f"k{n}": 1 for n in range(lines - 2)}))[0]["diff"]


KEPT = {  # name: (what is kept of a number, the limit)
    "names": (lambda n: tally_of(map(str, range(n)))["by_rule"].keys() - {"(others)"}, 1000),
    "examples": (lambda n: examples(map(str, range(n))), 30),
    "of a rule": (lambda n: examples(["a"] * n), 3),
    "diff": (lambda n: [line for line in diff_of(n) if line != " ..."], 80),
}


@pytest.mark.parametrize("kept_of, limit", KEPT.values(), ids=list(KEPT))
def test_tally(kept_of, limit):
    assert [len(kept_of(n)) for n in (limit - 1, limit, limit + 1)] == [limit - 1, limit, limit]


@pytest.mark.django_db
def test_replays_kept(record):  # noqa: F811
    record(adds())
    first = start_replay(only_cluster(), [])
    Replay.objects.bulk_create(Replay(base=first.base) for _ in range(498))
    for is_kept in (True, False):
        start_replay(only_cluster(), [])
        assert (Replay.objects.count(), Replay.objects.filter(pk=first.pk).exists()) == (500, is_kept)


@pytest.mark.django_db
def test_search_for_overwrites(record):  # noqa: F811
    recording = record(adds(name="a"), adds(name="b", value="shop", always=True))
    for _ in range(2001):
        recording.mutate(pod(), after=1)
    recording.store()
    assert [found.calls for found in find_overwrites(Traffic(only_cluster()))] == [2000]
