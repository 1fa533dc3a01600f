"""Each fuzz target on the same few thousand inputs, with no atheris."""

from random import Random

import pytest

from devtools.fuzz.targets import TARGETS

RUNS = {"cel": 800, "rego": 600, "variables": 1500, "patterns": 4000, "spool": 100, "reviews": 600}


@pytest.mark.parametrize("name", TARGETS)
def test_no_input_meets_a_fault(name):
    random = Random(name)
    for _ in range(RUNS.get(name, 10_000)):
        data = random.randbytes(256)
        try:
            TARGETS[name](data)
        except Exception as error:
            raise AssertionError(f"{name} fails on {data.hex()}") from error
