"""Workers and cores."""

import os

import pytest

from admission.base.data_folder import DataDir
from admission.webhook.placement import take_a_core


@pytest.mark.parametrize("cores, taken", [({2, 5}, [{2}, {5}]), ({2}, []), ({2, 5, 6}, [])])
def test_two_workers_take_a_core_each_only_of_two(tmp_path, monkeypatch, cores, taken):
    chosen = []
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: cores)
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, one: chosen.append(one))
    for _ in range(3):  # the third finds none free, and runs anywhere
        take_a_core(DataDir(tmp_path), 2)
    assert chosen == taken
