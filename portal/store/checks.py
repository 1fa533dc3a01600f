"""What an author should know before a release goes live, and what must stop it."""

from dataclasses import dataclass, field, replace
from functools import partial

from django.db.models import Q

from admission.base.errors import Invalid, PolicyError
from admission.cluster.queries import NAMESPACES
from admission.documents.identity import Identity
from admission.engine.release import Release
from admission.engine.step import Step as ReleaseStep
from admission.registration.hidden_steps import hidden
from admission.registration.version_conflicts import conflicts_on
from admission.registration.webhook_overlaps import Overlaps
from admission.releases.requirements import Lack, lacking
from admission.releases.step_changes import enforces, newly_enforcing
from admission.rule import Mode
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster
from portal.store.contents import Contents
from portal.store.lowered_modes import keys_of
from portal.store.models import Step
from portal.store.releases import live_release
from portal.store.server_flags import has_connection, known_exclusions


@dataclass
class Concerns:
    warnings: list[str] = field(default_factory=list)
    blockers: list[PolicyError] = field(default_factory=list)
    unchecked: list[PolicyError] = field(default_factory=list)
    """The warnings about steps that begin to enforce while the cluster does not say what they may do."""
    held_back: set[str] = field(default_factory=set)
    """The steps that must wait in audit until a worker has checked their permissions."""


def review(
    context: ClusterContext,
    release: Release,
    live: Contents,
    changed: set[Identity],
    *,
    unasked: bool = False,
) -> Concerns:
    found = lacks(context, release, changed, unasked=unasked)
    found.warnings += _switched_off(release, live, changed)
    found.warnings += _ahead_of_their_chain(context.cluster, release, changed)
    return found


def lacks(
    context: ClusterContext, release: Release, changed: set[Identity], *, unasked: bool = False
) -> Concerns:
    """Only a step that begins to enforce can block, so that an old fault cannot hold up an urgent fix.

    `unasked` says that the context lacks its connection on purpose, so that nobody is told to give one.
    """
    beginning = beginning_to_enforce(context.cluster, release)
    touched = Release(steps=tuple(s for s in release.steps if s in beginning or _bears_on(changed, s)))
    found = Concerns(_between_documents(release, changed))
    for lack in lacking_in(context, touched):
        messages = (replace(lack, no_cluster=False) if unasked else lack).messages()
        if lack.blocks and lack.step in beginning:
            found.blockers += map(PolicyError, messages)
            continue
        found.warnings += messages
        if lack.unchecked and lack.step in beginning:
            found.unchecked += map(PolicyError, lack.messages())
        if lack.step in beginning and is_unverified(context.cluster, lack):
            _put_off(lack.step, release, running_release(context.cluster), found)
    steps = release.steps if any(one.kind == "Exclusions" for one in changed) else touched.steps
    shown = Release(steps=steps, exemptions=release.exemptions)
    found.warnings += map(str, hidden(shown, known_exclusions(context.cluster)))
    found.warnings += conflicts_on(context.connection, release)
    return found


def lacking_in(context: ClusterContext, release: Release) -> list[Lack]:
    return lacking(release, context.connection, partial(Overlaps, context.options, context.data))


def is_unverified(cluster: Cluster, lack: Lack) -> bool:
    """Whether the step needs permissions in a cluster that could not be asked for them."""
    return bool(lack.unchecked) or (lack.no_cluster and has_connection(cluster))


def beginning_to_enforce(cluster: Cluster, release: Release) -> set[ReleaseStep]:
    return set(newly_enforcing(release, running_release(cluster)))


def running_release(cluster: Cluster) -> Release:
    try:
        return live_release(cluster)
    except Invalid:
        return Release()  # it may name a plugin that is no longer installed, and a fix must get through


def _put_off(step: ReleaseStep, release: Release, live: Release, found: Concerns) -> None:
    """A step that may not read what it needs would refuse good requests.

    One that enforces already cannot wait in audit, which would let bad ones in. So its live form stays.
    """
    keys = set(keys_of(step, release))
    earlier = [one for one in live.steps if enforces(one) and keys.intersection(keys_of(one, live))]
    if waiting := keys.difference(*(keys_of(one, live) for one in earlier)):
        found.held_back |= waiting
        found.warnings.append(f"{step.name}: it stays in audit until a worker has checked its permissions")
    elif _needs(step).difference(*map(_needs, earlier)):
        cause = "it enforces, and would read more of the cluster with permissions that cannot be checked now"
        fix = "publish it with the server's kubeconfig, while the cluster answers"
        found.blockers.append(PolicyError(cause, fix=fix, place=step.name))


def _needs(step: ReleaseStep) -> set[object]:
    """What its enforcing rules read. Every installation may read namespaces."""
    rules = (rule for rule in step.program.rules if Mode.ENFORCE in step.modes(rule))
    return {need for rule in rules for need in (*rule.reads, *rule.secrets)} - {NAMESPACES}


def _between_documents(release: Release, changed: set[Identity]) -> list[str]:
    """Such as a policy with no binding. What is wrong with one document alone was said when it was saved."""
    alone = {warning for one in release.compiled.values() for warning in one.warnings}
    titles = tuple(f"{identity.kind} {identity.name!r}" for identity in changed)
    return [str(w) for w in release.warnings if w not in alone and w.place.endswith(titles)]


def _bears_on(changed: set[Identity], step: ReleaseStep) -> bool:
    chain = step.chain.name if step.chain else None
    binding = f"{step.policy.kind}Binding" if step.policy else None
    return step.policy in changed or any(
        one.kind == binding or (one.kind == "Chain" and (one.name == chain or not (chain or step.policy)))
        for one in changed
    )


def _switched_off(release: Release, live: Contents, changed: set[Identity]) -> list[str]:
    chains_changed = any(identity.kind == "Chain" for identity in changed)
    return [
        f"{identity} is off: no chain names it any more; add it to a chain, or remove it"
        for identity in release.idle
        if chains_changed or identity in changed
    ]


def _ahead_of_their_chain(cluster: Cluster, release: Release, changed: set[Identity]) -> list[str]:
    steps = Step.objects.filter(Q(chain__cluster=None) | Q(chain__cluster=cluster)).exclude(policy="")
    named = dict(steps.values_list("policy", "chain__name"))
    return [
        f"{step.policy} will run by itself: the chain {named[reference]} that names it is not published"
        for step in release.steps
        if step.policy in changed and step.policy and not step.chain
        for reference in step.policy.references & named.keys()
    ]
