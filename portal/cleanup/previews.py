"""What drafts would delete from the cluster as it is now.

A draft meets objects and lookups as the log would store them, so its verdict tells no masked value.
"""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.live import LiveCluster
from admission.cluster.queries import Now, Query, Seed
from admission.engine.decide import decide
from admission.engine.release import Release
from admission.engine.step import Step
from admission.kube.review import Review
from admission.releases.step_changes import definitions
from admission.replay.live import LiveLookups
from admission.replay.masks import first_reader, masked_places, masks_in
from admission.rule import Mode, Status
from admission.spool.redaction import Redactor
from admission.spool.settings import MaskSettings
from admission.values import Json, JsonObject
from portal.cleanup import candidates
from portal.cleanup.jobs import connected
from portal.cleanup.models import PREVIEW_JOB
from portal.cleanup.schedules import deleting_of, deleting_steps
from portal.clusters.context import ClusterContext
from portal.jobs.models import Job
from portal.jobs.starting import start_job
from portal.people.access import Access
from portal.store.models import Revision
from portal.store.proposals import Proposal
from portal.store.releases import compile_contents, compiled_release, live_number, live_release
from portal.store.selection import with_changes

MOST_NAMED = 100
FRESH = timedelta(minutes=1)
KEPT = timedelta(hours=1)


def preview_of(proposal: Proposal, access: Access) -> Job | None:
    """Starts one unless one is fresh. None if the drafts bear on no deleting policy."""
    if not _affected(proposal.release, live_release(proposal.cluster)):
        return None
    arguments = {
        "base": live_number(proposal.cluster),
        "revisions": sorted(change.after.pk for change in proposal.changes),
        "namespaces": _namespaces(access),
    }
    own = Job.objects.filter(cluster=proposal.cluster, name=PREVIEW_JOB, requested_by=access.name)
    own.filter(finished_at__lt=timezone.now() - KEPT).delete()
    recent = own.filter(created_at__gt=timezone.now() - FRESH)
    return next((job for job in recent if job.arguments == arguments), None) or start_job(
        PREVIEW_JOB, arguments, cluster=proposal.cluster, by=access.name, slow=True
    )


def may_see(access: Access, job: Job) -> bool:
    is_own = job.requested_by == access.name and access.can_see_cluster(job.cluster.name)
    return is_own and job.arguments["namespaces"] == _namespaces(access)


def make_preview(context: ClusterContext, arguments: JsonObject, masks: MaskSettings) -> JsonObject:
    revisions = Revision.objects.filter(pk__in=arguments["revisions"]).select_related("entry")
    current = compiled_release(arguments["base"])
    draft = compile_contents(with_changes(context.cluster, revisions, base=arguments["base"]))
    namespaces = arguments["namespaces"]
    with connected(context) as live:
        preview = _Preview(context, live, LiveLookups(live, masks, current), Redactor(masks), current)
        return {
            "policies": [
                {"policy": policy, **preview.of(steps, draft, namespaces)}
                for policy, steps in _affected(draft, current).items()
                if namespaces is None or steps[0].namespace in ("", *namespaces)
            ]
        }


def _namespaces(access: Access) -> list[str] | None:
    return None if access.namespaces is None else sorted(access.namespaces)


def _affected(draft: Release, current: Release) -> dict[str, tuple[Step, ...]]:
    """The deleting policies that are new, or differ in content, mode or exceptions."""
    if not (steps := deleting_steps(draft)):
        return {}
    before, after = _settings(current), _settings(draft)
    return {policy: own for policy, own in steps.items() if before.get(policy) != after[policy]}


def _settings(release: Release) -> dict[str, list[object]]:
    defined, digests = definitions(release), {one.identity: key for key, one in release.compiled.items()}

    def lifting(step: Step) -> list[bytes]:
        return [digests[e.identity] for e in release.exemptions if e.covers(step.name, step.policy, "")]

    return {
        policy: [(defined[step], step.strictness.model_dump(), lifting(step)) for step in steps]
        for policy, steps in deleting_steps(release).items()
    }


@dataclass(frozen=True)
class _Preview:
    context: ClusterContext
    live: LiveCluster
    lookups: LiveLookups
    redactor: Redactor
    current: Release

    def of(self, steps: tuple[Step, ...], draft: Release, namespaces: list[str] | None) -> JsonObject:
        release, api = Release(0, steps, draft.exemptions, deleting=True), self.live.api
        counts, named = dict.fromkeys(("enforced", "listed", "unknown"), 0), list[JsonObject]()
        errors = candidates.unserved(api, steps[0])
        may_quote = namespaces is None or bool(steps[0].namespace)
        for page in candidates.pages(api, steps, self.context.options.exclusions):
            errors += filter(None, [page.error])
            for review in (candidates.review_of(obj, page.resource) for obj in page.objects):
                is_visible = namespaces is None or (
                    review.route.namespaced and review.namespace in namespaces
                )
                if is_visible and (found := self._judge(release, review, may_quote)):
                    counts[found[0]] += 1
                    title = f"{review.namespace}/{review.name}" if review.route.namespaced else review.name
                    if len(named) < MOST_NAMED:
                        named.append(
                            {"object": f"{page.resource.kind} {title}", "verdict": found[0], "why": found[1]}
                        )
        rest = sum(counts.values()) - len(named)
        return counts | {
            "schedule": deleting_of(steps).schedule,
            "named": named,
            "rest": rest,
            "errors": errors,
        }

    def answer(self, query: Query, deadline: Deadline) -> Json:
        if isinstance(query, Now | Seed):
            return self.live.answer(query, deadline)
        if isinstance(answer := self.lookups.ask(query), LookupFailed):
            raise LookupFailed(*answer.args)
        return answer

    def _judge(self, release: Release, review: Review, may_quote: bool) -> tuple[str, str] | None:
        request, hidden = self.redactor.masked_request(review, self.current)
        shown = review.replace(**request)
        decision = decide(release, shown, self, deadline=Deadline(candidates.JUDGING_SECONDS))
        is_matched = bool(decision.results) or ("object",) in hidden
        if is_matched and first_reader(
            release.plan(shown.phase, shown.route), decision, masked_places(hidden)
        ):
            return "unknown", "the policy reads a masked value"
        answers = (one for one in decision.facts.answers.values() if not isinstance(one, LookupFailed))
        if any(map(masks_in, answers)):
            return "unknown", "the policy looks up a masked value"
        if (result := candidates.deciding_result(decision)) is None:
            return None
        if result.status is not Status.PASS:
            return "unknown", result.outcome.message[:300] if may_quote else "the policy failed on it"
        return (
            ("enforced", "") if result.mode is Mode.ENFORCE else ("listed", f"the step is in {result.mode}")
        )
