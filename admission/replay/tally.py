"""Add up the changes. A tally is bounded in size, is stored as JSON, and adds to another."""

import difflib
from collections import Counter
from dataclasses import dataclass, field

from admission.documents.yaml import dump_value
from admission.replay.calls import Request
from admission.replay.comparing import Change, Effect
from admission.values import JsonObject, dig

GROUPINGS = ("namespace", "user", "rule")
MAX_GROUPS = 1_000
"""In each grouping. The rest are counted together, under OTHERS."""
OTHERS = "(others)"
EXAMPLES_PER_RULE = 3
MAX_EXAMPLES = 30
"""For each effect."""
MAX_FINDINGS = 10
MAX_DIFF_LINES = 80
MAX_LINE_LENGTH = 500


@dataclass
class Tally:
    total: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    groups: dict[str, dict[str, Counter[str]]] = field(default_factory=lambda: {g: {} for g in GROUPINGS})
    examples: dict[str, list[JsonObject]] = field(default_factory=lambda: {e.value: [] for e in Effect})
    traffic: set[tuple[str, ...]] = field(default_factory=set)
    """The operation, group, resource and subresource of what was met."""
    releases: set[int] = field(default_factory=set)

    def count(self, request: Request, change: Change | None) -> None:
        call = request.calls[-1]
        review, route = call.review, call.review.route
        self.total += 1
        self.traffic.add((route.operation, route.group, route.resource, route.subresource))
        if call.release is not None:
            self.releases.add(call.release)
        if change is None:
            return
        effect = change.effect.value
        self.counts[effect] += 1
        self._group("namespace", route.namespace)[effect] += 1
        self._group("user", review.username)[effect] += 1
        for title in {finding.title for finding in change.findings}:
            self._group("rule", title)[effect] += 1
        if self._wants_example(effect, change.findings[0].title if change.findings else ""):
            self.examples[effect].append(_example(request, change))

    def add(self, stored: JsonObject) -> None:
        """Takes what `to_json` gave."""
        self.total += stored["total"]
        self.counts.update({effect.value: stored[effect] for effect in Effect})
        for grouping in GROUPINGS:
            for name, counts in stored[f"by_{grouping}"].items():
                self._group(grouping, name).update(counts)
        for effect, examples in stored["examples"].items():
            for example in examples:
                if self._wants_example(effect, _lead(example)):
                    self.examples[effect].append(example)
        self.traffic.update(map(tuple, stored["traffic"]))
        self.releases.update(stored["releases"])

    def to_json(self) -> JsonObject:
        return self.summary() | {"traffic": sorted(self.traffic), "releases": sorted(self.releases)}

    def summary(self) -> JsonObject:
        """The public form, which docs/replay.md describes. The largest groups come first."""
        groups = {
            f"by_{grouping}": {
                name: {effect.value: counts[effect] for effect in Effect}
                for name, counts in sorted(named.items(), key=lambda pair: (-pair[1].total(), pair[0]))
            }
            for grouping, named in self.groups.items()
        }
        counts = {effect.value: self.counts[effect] for effect in Effect}
        return {"total": self.total, **counts, **groups, "examples": self.examples}

    def _group(self, grouping: str, name: str) -> Counter[str]:
        named = self.groups[grouping]
        if name not in named:
            return named.setdefault(name if len(named) < MAX_GROUPS else OTHERS, Counter())
        return named[name]

    def _wants_example(self, effect: str, title: str) -> bool:
        examples = self.examples[effect]
        return len(examples) < MAX_EXAMPLES and [*map(_lead, examples)].count(title) < EXAMPLES_PER_RULE


def _lead(example: JsonObject) -> str:
    return str(example["rules"][0]["rule"]) if example["rules"] else ""


def _example(request: Request, change: Change) -> JsonObject:
    call = request.calls[-1]
    review, route = call.review, call.review.route
    is_recorded = call.release is not None
    return {
        "decision": call.id if is_recorded else None,
        "operation": route.operation if is_recorded else None,
        "kind": route.kind,
        "namespace": route.namespace,
        "name": review.name or str(dig(review.subject, "metadata", "generateName") or ""),
        "user": review.username,
        "rules": [{"rule": f.title, "message": f.message} for f in change.findings[:MAX_FINDINGS]],
        "diff": _diff(change),
    }


def _diff(change: Change) -> list[str]:
    before, after = change.objects
    if before == after:
        return []
    old, new = (dump_value(obj).splitlines() for obj in (before, after))
    lines = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    rest = [" ..."] if len(lines) > MAX_DIFF_LINES else []
    return [line[:MAX_LINE_LENGTH] for line in lines[:MAX_DIFF_LINES]] + rest
