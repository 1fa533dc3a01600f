"""One walk over an object that finds the rules which it is sure to pass. Those need not run."""

from collections.abc import Iterable

from admission.kube.demands import Demand, compile_walk
from admission.rule import Rule
from admission.values import JsonObject


class Screen:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.bits: dict[Rule, int] = {}
        """Of each rule, one for each of its ways to pass."""
        demands: list[tuple[Demand, int]] = []
        bit = 1
        for rule in rules:
            for way in rule.ways_to_pass() if rule.ways_to_pass else ():
                self.bits[rule] = self.bits.get(rule, 0) | bit
                demands += ((demand, bit) for demand in way)
                bit <<= 1
        self._walk = compile_walk(demands)

    def passed(self, obj: JsonObject | None) -> int:
        """The bits of the ways in which it passes."""
        if obj is None or not self.bits:
            return 0
        try:
            return ~self._walk(obj)
        except Exception:
            return 0  # it comes up again in the turn of the rule that is to blame
