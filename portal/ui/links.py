"""Addresses of lists that hold exactly what a number counts."""

from datetime import datetime
from urllib.parse import urlencode

from django.urls import reverse

from portal.log.search import CLUSTER_WIDE

DENIALS = {"mode": "enforce", "outcome": "fail"}
"""With `policy`, the decisions that this policy denied. `result=denied` would add those that another did."""


def decisions_link(**filters: str | datetime) -> str:
    """The filters are those of `SearchForm`, and `count_decisions` gives the number of rows."""
    given = {
        name: f"{one:%Y-%m-%dT%H:%M:%S}" if isinstance(one, datetime) else one
        for name, one in filters.items()
    }
    if given.get("namespace") == "":
        given["namespace"] = CLUSTER_WIDE
    return f"{reverse('admin:log_decision_changelist')}?{urlencode({k: v for k, v in given.items() if v})}"


def findings_link(step: str, rule: str = "") -> str:
    """The open findings of a step, or of one of its rules."""
    filters = {"rule__step": step} | ({"rule__rule": rule} if rule else {})
    return f"{reverse('admin:findings_finding_changelist')}?{urlencode(filters)}"
