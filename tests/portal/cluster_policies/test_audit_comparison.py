"""Findings beside an audit whose list of violations may be cut short."""

import pytest

from admission.policies.family import Audit, Objection
from portal.cluster_policies.audit_comparison import Tally, _compare


def objections(names):
    places = (name.rpartition("/") for name in names.split())
    return [Objection("", "v1", "Pod", space or "shop", name, "no", "") for space, _, name in places]


CASES = {  # name: (its total or None, what it lists, our findings, the differences)
    "the same": (2, "a b", "a b", []),
    "one each": (2, "a b", "a c", [("b", "fail", "no result"), ("c", "pass", "fail")]),
    "not audited yet": (None, "", "a", [("a", "no result", "fail")]),
    "an excluded namespace": (1, "kube-system/a", "", []),
    "cut short, with equal totals": (3, "a", "a b c", []),
    "cut short, with other totals": (3, "a", "a b", [("(all objects)", "3 in all", "2 in all")]),
    "cut short, and a listed one is missed": (2, "a", "b c", [("a", "fail", "no result")]),
}


@pytest.mark.parametrize("total, listed, ours, differences", CASES.values(), ids=list(CASES))
def test_differences(total, listed, ours, differences):
    audit = None if total is None else Audit("", total, tuple(objections(listed)))
    found = _compare(audit, objections(ours), ["kube-system"], Tally())
    assert [(one.name, one.kyverno, one.gatehouse) for one in found] == differences
