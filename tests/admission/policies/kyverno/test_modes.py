"""A rule that a step raises to `enforce` acts as if its author had written Enforce."""

import pytest

from admission.rule import Mode, Status
from tests.support.engine import pod, release_of, validate
from tests.support.policies import label_policy

EXISTING = {  # name: (failureAction, the step's mode, the result of updating a pod that had the violation)
    "written Enforce": ("Enforce", None, Status.SKIP),
    "written Audit": ("Audit", None, Status.FAIL),
    "raised to enforce": ("Audit", Mode.ENFORCE, Status.SKIP),
    "raised to warn": ("Audit", Mode.WARN, Status.SKIP),
}


@pytest.mark.parametrize("action, mode, status", EXISTING.values(), ids=list(EXISTING))
def test_an_existing_violation(action, mode, status):
    release = release_of(label_policy(action=action), mode=mode)
    assert validate(release, pod(), operation="UPDATE").results[0].status is status
    assert validate(release, pod()).results[0].status is Status.FAIL
