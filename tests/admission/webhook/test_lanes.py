"""Who may compute. test_workers.py overloads a real worker."""

import math
import threading
import time
from contextlib import contextmanager

import pytest

from admission.base.errors import LimitExceeded
from admission.base.limits import Deadline
from admission.webhook import lanes
from admission.webhook.lanes import Lane, Lanes, Pace
from devtools.process import wait_until

LATE = 60


@pytest.fixture(autouse=True)
def _long_leases(monkeypatch):
    monkeypatch.setattr(lanes, "LEASE_SECONDS", LATE)


def has_room(lane):
    entered = lane.enter("newcomer", None, 0)
    lane.leave("newcomer")
    return entered


@contextmanager
def lined_up(lane, names):
    """Each waits in the group of its first letter. Gives the order in which they got in."""
    order = []

    def work(name):
        assert lane.enter(name, name[0], time.monotonic() + LATE)
        order.append(name)
        lane.leave(name)

    threads = [threading.Thread(target=work, args=(name,)) for name in names]
    for count, thread in enumerate(threads, len(lane._line) + 1):
        thread.start()
        wait_until(lambda count=count: len(lane._line) == count, "the next to line up")
    yield order
    for thread in threads:
        thread.join()


def test_groups_take_turns():
    lane = Lane(1)
    assert lane.enter("first", None, 0)
    with lined_up(lane, ["a1", "a2", "a3", "b1", "b2", "c1"]) as order:
        lane.leave("first")
    assert order == ["a1", "b1", "c1", "a2", "b2", "a3"]


def test_a_flood_that_is_over_is_not_held_against_its_group():
    lane = Lane(1)
    assert lane.enter("first", None, 0)
    assert not any(lane.enter(("gone", number), "a", 0) for number in range(1000))
    last = threading.Thread(target=lane.enter, args=("last", "a", time.monotonic() + LATE))
    last.start()
    wait_until(lambda: len(lane._line) == 1001, "the last to line up")
    assert not lane.enter("gone too", "a", 0)  # so the line never empties
    lane.leave("first")
    last.join()
    with lined_up(lane, ["b1", "b2", "b3", "b4", "a1"]) as order:
        lane.leave("last")
    assert order == ["b1", "b2", "a1", "b3", "b4"]


def test_one_who_gives_up_takes_no_place():
    lane = Lane(2)
    assert [lane.enter(name, None, time.monotonic() + 0.01) for name in "abc"] == [True, True, False]
    lane.leave("a")
    assert [lane.enter(name, None, 0) for name in "de"] == [True, False]


def test_one_who_is_stuck_loses_its_place(monkeypatch):
    monkeypatch.setattr(lanes, "LEASE_SECONDS", 0.01)
    lane = Lane(1)
    assert lane.enter("stuck", None, 0)
    assert lane.enter("next", None, time.monotonic() + LATE)


def test_many_threads_all_get_their_turn_and_leave_it_free():
    lane, results = Lane(2), []

    def work(name):
        for _ in range(200):
            results.append(lane.enter(name, name % 3, time.monotonic() + LATE / 2))
            time.sleep(0)
            lane.leave(name)

    threads = [threading.Thread(target=work, args=(name,)) for name in range(16)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert (results.count(True), lane._leases, lane._line) == (3200, {}, [])


def compute(deadline, seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        deadline.check()


def doze(deadline):
    for _ in range(3):
        time.sleep(0.01)
        deadline.check()


WAYS = {  # name: (is it large, what it does, the lane that it holds then)
    "a small one starts as quick": (False, lambda deadline: None, "quick"),
    "a large one starts as slow": (True, lambda deadline: None, "slow"),
    "computing makes it slow": (False, lambda deadline: compute(deadline, 0.05), "slow"),
    "also within a step's time": (False, lambda deadline: compute(deadline.within(9), 0.05), "slow"),
    "a step's time is no wait": (False, lambda deadline: deadline.within(9), "quick"),
    "mere time does not make it slow": (False, doze, "quick"),
    "a lookup frees its place": (True, Deadline.remaining, None),
    "computing after a lookup": (
        False,
        lambda deadline: deadline.remaining() and compute(deadline, 0.05),
        "slow",
    ),
}


@pytest.mark.parametrize("is_large, work, held", WAYS.values(), ids=list(WAYS))
def test_a_reviews_lane(is_large, work, held):
    both = Lanes()
    for another in range(lanes.QUICK_PLACES - 1):
        both.quick.enter(another, None, 0)
    pace = Pace(both)
    assert pace.start(0, is_large)
    work(Deadline(LATE, pace))
    assert (has_room(both.quick), has_room(both.slow)) == (held != "quick", held != "slow")


def test_waiting_for_a_turn_ends_at_the_deadline():
    both = Lanes()
    both.slow.enter("another", None, 0)
    with pytest.raises(LimitExceeded, match="time limit"):
        compute(Deadline(0.1, Pace(both)), math.inf)
