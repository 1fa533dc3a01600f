"""The objects that an exception is for, as people are told of them. Matching does not use this."""

from dataclasses import dataclass

from admission.base.wildcard import has_wildcard
from admission.kube.kinds import SERVED
from admission.kube.ownership import Workload
from admission.kube.selectors import LabelSelector


@dataclass(frozen=True)
class ObjectSet:
    """An empty field leaves out nothing. Kinds, namespaces and names may be patterns."""

    kinds: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    selector: LabelSelector | None = None
    workload: Workload | None = None
    conditions: tuple[str, ...] = ()
    """What else must hold, each in words that can follow "if"."""

    @property
    def is_one_workload(self) -> bool:
        """A Deployment and a Service of one name in one namespace count as one."""
        is_named = bool(self.workload) or _names_one(self.names)
        return is_named and (_names_one(self.namespaces) or self._has_no_namespace)

    def __str__(self) -> str:
        labels = f"with the labels {self.selector}" if self.selector and not self.selector.empty else ""
        words = " ".join(filter(None, (self._which, labels, self._where)))
        return f"{words}, if {' and '.join(self.conditions)}" if self.conditions else words

    @property
    def _has_no_namespace(self) -> bool:
        named = {self.workload.kind} if self.workload else set(self.kinds)
        return bool(named) and named <= {one.kind for one in SERVED if not one.namespaced}

    @property
    def _which(self) -> str:
        if workload := self.workload:
            named = f"the {workload.kind} {workload.name or f'{workload.generate_name}*'}"
            return f"{named} and what it makes" if workload.group and workload.makes_pods else named
        article = "the" if _names_one(self.kinds) and _names_one(self.names) else "every"
        named = f" named {' or '.join(self.names)}" if self.names else ""
        return f"{article} {' or '.join(self.kinds) or 'object'}{named}"

    @property
    def _where(self) -> str:
        if self.namespaces:
            return f"in {' or '.join(self.namespaces)}"
        return "" if self._has_no_namespace else "in any namespace"


def _names_one(patterns: tuple[str, ...]) -> bool:
    return len(patterns) == 1 and not has_wildcard(patterns[0])
