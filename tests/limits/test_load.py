"""The sharing of seats. tests/admission/webhook/test_workers.py overloads a real worker."""

import pytest

from admission.webhook.load import Load


@pytest.mark.parametrize("groups, seats, each", [(1, 1, 80), (3, 1, 40), (39, 1, 4), (1, 10, 8)])
def test_floods_leave_room_for_others_and_give_all_back(groups, seats, each):
    worker, flooding = Load(160), [(f"team-{number}", "pods") for number in range(groups)]
    for _ in range(2):
        entered = [group for group in flooding * 200 if worker.enter(group, seats)]
        assert len(entered) == groups * each
        assert worker.enter(("other", "pods"), 1)
        worker.leave(("other", "pods"), 1)
        for group in entered:
            worker.leave(group, seats)


def test_a_full_worker_takes_nobody():
    worker = Load(3)
    assert [worker.enter((name, "pods"), 1) for name in "abcd"] == [True, True, True, False]
