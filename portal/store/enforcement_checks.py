"""The checks of publishing, for the changes that make a step enforce without publishing a draft."""

from dataclasses import dataclass, replace

from admission.base.errors import Invalid, PolicyError
from admission.documents.identity import Identity
from admission.documents.kinds import GROUP
from admission.engine.release import Release
from admission.engine.step import Step
from admission.releases.step_changes import enforces
from portal.clusters.context import ClusterContext
from portal.people.access import Access
from portal.store.checks import beginning_to_enforce, is_unverified, lacking_in, running_release
from portal.store.contents import Contents
from portal.store.lowered_modes import keys_of
from portal.store.proposals import Change, Proposal, failed_checks
from portal.store.releases import compile_contents, live_number


@dataclass(frozen=True)
class Fault:
    """Why a step should not begin to enforce."""

    keys: list[str]
    """Those that lower the step."""
    document: Identity | None
    """The step's policy or, for a plugin, its chain."""
    messages: list[str]
    certain: bool = True
    """False if the cluster could not be asked for its permissions."""


def faults_of(context: ClusterContext, contents: Contents, *, with_tests: bool = True) -> list[Fault]:
    """Of the steps that would begin to enforce if these contents went live. Raises Invalid."""
    cluster, release = context.cluster, compile_contents(contents)
    beginning = beginning_to_enforce(cluster, release)
    steps = tuple(step for step in release.steps if step in beginning)
    faults = [
        Fault(keys_of(lack.step, release), _document_of(lack.step), lack.messages(), lack.blocks)
        for lack in lacking_in(context, Release(steps=steps))
        if lack.blocks or is_unverified(cluster, lack)
    ]
    for policy in dict.fromkeys(step.policy for step in steps if step.policy and with_tests):
        revision = contents.revisions[policy]
        alone = Proposal(
            cluster, live_number(cluster), [Change(None, revision)], contents, release, [], [], [revision]
        )
        if errors := failed_checks(alone):
            faults.append(Fault([policy.full], policy, list(map(str, errors))))
    return faults


def checked(context: ClusterContext, contents: Contents, by: Access) -> Contents:
    """Raises Invalid for a step that is known to fail. One that cannot be checked now waits in audit.

    A step that enforces already, in another form, never waits: that would let bad requests in.
    """
    faults = faults_of(context, contents, with_tests=not by.local)
    if messages := [message for fault in faults if fault.certain for message in fault.messages]:
        raise Invalid([PolicyError(message) for message in messages])
    return _holding_back(context, contents, faults)


def holding_back_faults(context: ClusterContext, contents: Contents) -> Contents:
    """For a release that is published already. Raises Invalid only if it does not compile."""
    return _holding_back(context, contents, faults_of(context, contents, with_tests=False))


def _holding_back(context: ClusterContext, contents: Contents, faults: list[Fault]) -> Contents:
    live = running_release(context.cluster)
    enforcing = {key for step in live.steps if enforces(step) for key in keys_of(step, live)}
    waiting = (key for fault in faults for key in fault.keys if key not in enforcing)
    return replace(contents, holds=contents.holds.holding_back(waiting))


def _document_of(step: Step) -> Identity | None:
    return step.policy or (Identity(GROUP, "Chain", "", step.chain.name) if step.chain else None)
