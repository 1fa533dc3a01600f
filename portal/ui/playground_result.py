"""What playground/result.html shows of a run."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from portal.people.access import Access
from portal.playground.models import StoredTest
from portal.playground.stored_tests import can_keep
from portal.playground.trying import Row, Trace, Trial
from portal.store.models import Revision

MANY_ROWS = 12


class ShownRow(NamedTuple):
    row: Row
    keep: str
    """The value of its button "Keep as a test", if it has one."""


@dataclass
class Result:
    trial: Trial | None = None
    errors: list[str] = field(default_factory=list)
    access: Access | None = None
    edited: Revision | None = None
    """The policy in the editor beside it."""
    shown: str = ""
    """The fields that gave it, as a query string."""
    kept: StoredTest | None = None

    @property
    def traces(self) -> list[Trace]:
        return self.trial.traces if self.trial else []

    @property
    def digest(self) -> str:
        rows = [
            (row.policy and row.policy.pk, row.result["step"], row.result["status"], row.denies)
            for trace in self.traces
            for row in trace.rows
        ]
        return hashlib.sha256(ascii(rows).encode()).hexdigest()

    @property
    def is_long(self) -> bool:
        return sum(len(trace.rows) for trace in self.traces) > MANY_ROWS

    @property
    def manifests(self) -> Iterator[tuple[Trace, list[ShownRow], list[ShownRow]]]:
        """Each with the edited policy's rows, only those that matched if any did, and then the rest."""
        for index, trace in enumerate(self.traces):
            rows = self._rows(trace, index)
            own = [one for one in rows if self.edited and one.row.policy is self.edited]
            own = [one for one in own if one.row.result["status"] != "unmatched"] or own
            yield trace, own, [one for one in rows if all(one is not other for other in own)]

    def _rows(self, trace: Trace, index: int) -> list[ShownRow]:
        """One row of each saved policy offers to keep the case, a matching one if any."""
        offers: dict[str, Row] = {}
        for row in sorted(trace.rows, key=lambda row: row.result["status"] == "unmatched"):
            policy, namespace = row.policy, trace.case.review.namespace
            if policy and policy.pk and self.access and can_keep(policy.entry, namespace, self.access):
                offers.setdefault(keep_value(policy, index), row)
        values = {id(row): value for value, row in offers.items()}
        return [ShownRow(row, values.get(id(row), "")) for row in trace.rows]


def keep_value(policy: Revision, manifest: int) -> str:
    return f"{policy.entry_id}-{manifest}" if manifest else str(policy.entry_id)
