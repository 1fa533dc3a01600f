"""What one person is shown of the log's rows and records."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from admission.base.errors import Invalid
from admission.engine.generation.deferred import FORECASTS
from admission.rule import Rule
from admission.spool.batch import decompress
from admission.spool.earlier_records import masked_record
from admission.spool.lines import is_earlier
from admission.spool.masking import MASK, Masks, masked
from admission.spool.record import Record, RecordedResult
from admission.spool.settings import MaskSettings
from portal.clusters.models import unmarked_copies
from portal.log.models import Decision
from portal.log.records import load_records
from portal.people.access import Access
from portal.store.releases import compiled_release


class Reader:
    """For one page or download. Without `access` it is anyone who sees every namespace, as for a report.

    Records from when only Secrets were masked stay whole in the database, and for administrators.
    """

    def __init__(self, masks: MaskSettings, access: Access | None = None) -> None:
        self._sees_all = access is not None and access.can_administer
        self._limited = access is not None and access.limited_to_namespaces
        self._masks = Masks(masks)
        self._rules = cache(_rules_of)
        self._copies = cache(unmarked_copies)

    def record(self, decision: Decision, record: Record) -> Record:
        """It also sets the decision's `message`, so do not save that."""
        record = self.masked(decision, record)
        if not self._limited:
            return record
        # A cluster's policy may have looked into other namespaces, and may write there.
        record = record | {"facts": {}, "results": list(map(_no_forecast, record["results"]))}
        record.pop("effects", None)
        return record

    def masked(self, decision: Decision, record: Record) -> Record:
        """As `record`, but with all that running rules on it needs."""
        if self._sees_all:
            return record
        if effects := record.get("effects"):
            record = record | {"effects": masked(effects, self._masks.paths_in(effects))}
        if not is_earlier(decompress(bytes(decision.detail))):
            return record
        shown = masked_record(
            record, self._masks, lambda one: self._rules(decision.release).get(_key(one)), self._copies()
        )
        for before, after in zip(record["results"], shown["results"], strict=True):
            lead = "[{}] ".format("/".join(filter(None, (before["step"], before["rule"]))))
            if before.get("message") != after.get("message") and decision.message.startswith(lead):
                decision.message = f"{lead}{after.get('message', MASK)}"
        return shown

    def rows(self, decisions: Iterable[Decision]) -> list[Decision]:
        """A page of them, with their messages as in `record`."""
        page = list(decisions)
        worded = {decision.pk: decision for decision in page if decision.message and not self._sees_all}
        earlier = []
        for key, detail in Decision.objects.filter(pk__in=worded).values_list("id", "detail"):
            if is_earlier(decompress(bytes(detail))):
                worded[key].detail = detail
                earlier.append(worded[key])
        for decision, record in load_records(earlier):
            self.masked(decision, record)
        return page


def _no_forecast(result: RecordedResult) -> RecordedResult:
    is_the_clusters = "/" not in result["step"]
    if is_the_clusters and result.get("message", "").startswith(FORECASTS):
        return result | {"message": "what it would write is shown to users who see the whole cluster"}
    return result


def _key(result: RecordedResult) -> tuple[str, str | None, str]:
    return result["step"], result["policy"], result["rule"]


def _rules_of(number: int) -> dict[tuple[str, str | None, str], Rule]:
    """Rules that share a name, as a step's two phases do, count as one that reads what they all read."""
    try:
        pairs = compiled_release(number).rules
    except Invalid:
        return {}
    rules: dict[tuple[str, str | None, str], Rule] = {}
    for step, rule in pairs:
        key = (step.name, step.policy and step.policy.full, rule.name)
        twin = rules.get(key, rule)
        rules[key] = replace(
            rule, paths=rule.paths | twin.paths, reads=rule.reads | twin.reads, hosts=rule.hosts | twin.hosts
        )
    return rules
