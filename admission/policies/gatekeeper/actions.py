"""Enforcement actions, and the mode that a constraint has at each enforcement point."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from admission.base.errors import PolicyError, suggest
from admission.documents.schema import Spec
from admission.policies.gatekeeper.requests import WEBHOOK, Point
from admission.rule import Mode

MODES: Mapping[str, Mode] = {"deny": Mode.ENFORCE, "warn": Mode.WARN, "dryrun": Mode.AUDIT}

_NATIVE_POINT = "vap.k8s.io"
_POINTS = ("*", _NATIVE_POINT, *map(str, Point))
_SCOPED = ("spec", "scopedEnforcementActions")


class NamedPoint(Spec):
    name: str


class ScopedAction(Spec):
    action: Literal["deny", "warn", "dryrun"]
    enforcement_points: tuple[NamedPoint, ...] = Field(min_length=1)


class Actions(Spec):
    enforcement_action: Literal["", "deny", "warn", "dryrun", "scoped"] = "deny"
    scoped_enforcement_actions: tuple[ScopedAction, ...] = ()

    def warnings(self) -> Iterator[PolicyError]:
        """Raises PolicyError for actions that Gatekeeper refuses."""
        if self.enforcement_action != "scoped":
            if self.scoped_enforcement_actions:
                yield PolicyError("these are not used", fix="give enforcementAction: scoped", path=_SCOPED)
            return
        if not self.scoped_enforcement_actions:
            fix = "add scopedEnforcementActions"
            raise PolicyError("no action is scoped", fix=fix, path=("spec", "enforcementAction"))
        for index, entry in enumerate(self.scoped_enforcement_actions):
            for position, point in enumerate(entry.enforcement_points):
                if point.name not in _POINTS:
                    cause, fix = f"there is no enforcement point {point.name!r}", suggest(point.name, _POINTS)
                    raise PolicyError(cause, fix=fix, path=(*_SCOPED, index, "enforcementPoints", position))

    def modes(self, *, is_cel: bool) -> dict[Point, Mode]:
        """The strictest at each point that has any.

        For CEL, Gatekeeper can leave admission to a ValidatingAdmissionPolicy. That goes with it, so its
        actions hold here at the webhook.
        """
        if self.enforcement_action != "scoped":
            return dict.fromkeys(Point, MODES[self.enforcement_action or "deny"])
        modes: dict[Point, Mode] = {}
        for entry in sorted(
            self.scoped_enforcement_actions, key=lambda one: list(Mode).index(MODES[one.action])
        ):
            named = {point.name for point in entry.enforcement_points}
            named |= {WEBHOOK} if is_cel and _NATIVE_POINT in named else set()
            modes |= {point: MODES[entry.action] for point in Point if point in named or "*" in named}
        return modes
