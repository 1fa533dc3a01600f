"""An administrator's emergency holds: a pinned release, and lowered modes, in one cluster until `resume`.

`releases.pinned_by` and `releases.current_holds` tell what holds now.
"""

from dataclasses import replace

from django.db.models import QuerySet

from admission.base.errors import Invalid, PolicyError, suggest
from admission.engine.step import Step
from admission.rule import Mode
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster
from portal.people.access import Access
from portal.people.changes import record
from portal.people.models import Role
from portal.store.enforcement_checks import checked
from portal.store.going_live import make_release
from portal.store.installation import writing
from portal.store.models import Entry, Release, Revision
from portal.store.proposals import Proposal, propose
from portal.store.publishing import restore
from portal.store.releases import (
    compile_contents,
    is_alone,
    live_contents,
    live_number,
    live_release,
    pinned_by,
)


def pin(context: ClusterContext, number: int, *, by: Access, note: str = "") -> None:
    """Goes back to that release, unless it is live, and stays there. Imports are stored, and wait."""
    by.require(Role.ADMINISTRATOR, "pin a release")
    with writing():
        if number != live_number(context.cluster):
            restore(context, number, by, Release.Route.HOLD, note)
        _set_pin(context.cluster, by.name, by)


def lower_mode(cluster: Cluster, step: str, mode: Mode, *, by: Access, note: str = "") -> Release:
    """Caps a live step's mode in every namespace, whoever manages it and whatever is published later.

    `step` is a plugin step's name, or a policy as a chain would name it.
    """
    by.require(Role.ADMINISTRATOR, "lower a step's mode")
    with writing():
        key, steps = _find(cluster, step)
        order = list(Mode).index
        modes = (m for one in steps for rule in one.program.rules for m in one.modes(rule))
        if order(mode) >= order(now := max(modes, key=order, default=Mode.OFF)):
            raise Invalid([PolicyError(f"{step} is in {now}, so {mode} is not lower")])
        live = live_contents(cluster)
        contents = replace(live, holds=replace(live.holds, lowered={**live.holds.lowered, key: mode.value}))
        compile_contents(contents)
        return make_release(
            cluster, contents, by, Release.Route.HOLD, note=note or f"Lowered {step} to {mode}."
        )


def waiting_revisions(cluster: Cluster) -> QuerySet[Revision]:
    """What `resume` will publish."""
    return Revision.objects.filter(pk__in=_waiting(cluster).values("waiting")).select_related("entry")


def resumed(context: ClusterContext, *, discard: bool = False) -> Proposal:
    """What `resume` would make live."""
    proposal = propose(context, [] if discard else waiting_revisions(context.cluster))
    contents = replace(proposal.contents, holds=replace(proposal.contents.holds, lowered={}))
    return replace(proposal, contents=contents, release=compile_contents(contents, proposal.base + 1))


def resume(context: ClusterContext, *, by: Access, note: str = "", discard: bool = False) -> Release | None:
    """Ends every hold, and publishes what imports brought meanwhile. `discard` leaves that as drafts.

    In a fleet, the cluster catches up with the shared release that has reached its stage.
    """
    by.require(Role.ADMINISTRATOR, "resume publishing")
    with writing():
        proposal = resumed(context, discard=discard)
        if proposal.blockers:
            raise Invalid(proposal.blockers)
        _waiting(context.cluster).update(waiting=None)
        _set_pin(context.cluster, "", by)
        if proposal.contents.key == live_contents(context.cluster).key:
            return None
        contents = checked(context, proposal.contents, by)
        return make_release(context.cluster, contents, by, Release.Route.RESUMED, note=note)


def _waiting(cluster: Cluster) -> QuerySet[Entry]:
    waiting = Entry.objects.exclude(waiting=None)
    return waiting if is_alone() else waiting.filter(cluster=cluster)


def _set_pin(cluster: Cluster, name: str, by: Access) -> None:
    if (before := pinned_by(cluster)) or name:
        Cluster.objects.filter(pk=cluster.pk).update(pinned_by=name)
        action = "pinned" if name else "unpinned"
        after = {"pinned by": name} | ({} if is_alone() else {"cluster": cluster.name})
        record(by, action, "release", live_number(cluster), {"pinned by": before}, after)


def _find(cluster: Cluster, name: str) -> tuple[str, list[Step]]:
    found: dict[str, list[Step]] = {}
    for step in (steps := live_release(cluster).steps):
        if name in (step.policy.references if step.policy else (step.name,)) and (step.policy or step.chain):
            found.setdefault(step.policy.full if step.policy else step.name, []).append(step)
    if not found:
        raise Invalid(
            [PolicyError(f"no live step is named {name!r}", fix=suggest(name, {s.name for s in steps}))]
        )
    if len(found) > 1:
        raise Invalid(
            [PolicyError(f"{name!r} could be several steps", fix=f"write one of: {', '.join(found)}")]
        )
    return found.popitem()
