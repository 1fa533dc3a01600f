"""Find the triggers that no request brought: those from before a rule, and those whose record was lost."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from admission.base.errors import LookupFailed
from admission.engine.generation.deferred import EDITOR, MANAGER, Actor
from admission.engine.generation.plan import Place, Plan, place_in
from admission.kube.kinds import ApiResource
from admission.releases.existing_objects import Batch, existing_objects, route_to
from admission.values import JsonObject, dig, dig_list
from portal.generation.generated_objects import LABEL, is_kyvernos
from portal.generation.models import WORK, Generator, Link, Made
from portal.generation.queue import EXISTING, namespace_of, queue_for
from portal.generation.session import Session
from portal.generation.versions import Snapshot, is_alive
from portal.jobs.clock import settled_now

GRACE_SECONDS = 15.0
"""A newer trigger is left to its record, which also tells who asked."""
FAILURES_KEPT = timedelta(days=7)


@dataclass
class _Search:
    """For one rule."""

    session: Session
    generator: Generator
    actor: Actor
    until: datetime
    complete: bool = True
    found: int = 0

    def __post_init__(self) -> None:
        self.adopting = self.generator.owes_adoption and self.session.settings.adopt_kyverno
        links = self.generator.links.filter(digest=self.generator.digest)
        self.seen = dict(links.values_list("uid", "evaluated_at"))

    def take(self, batch: Batch) -> None:
        operations = self._operations(batch.resource)
        if not operations:
            return
        self.complete &= not batch.error
        collection = Place(batch.resource.api_version, batch.resource.resource, "", "")
        for obj in batch.objects:
            if not (self.found and self.actor.behaviour.once):
                self._consider(obj, place_in(collection, obj), batch.resource, operations)

    def finish(self) -> None:
        done = {"since": max(self.generator.since, self.until), "owes_existing": False}
        if self.adopting:
            done["owes_adoption"] = False
        if self.complete:
            Generator.objects.filter(pk=self.generator.pk, digest=self.generator.digest).update(**done)

    def _operations(self, resource: ApiResource) -> list[str]:
        return [
            operation
            for operation in ("CREATE", "UPDATE")
            if any(
                target.accepts_resource(route_to(resource, operation)) for target in self.actor.rule.targets
            )
        ]

    def _consider(self, obj: JsonObject, place: Place, resource: ApiResource, operations: list[str]) -> None:
        uid = str(dig(obj, "metadata", "uid"))
        if not is_alive(obj, uid):
            return
        owed = (operations[0], self.generator.since) if self.generator.owes_existing else None
        if not owed and namespace_of(place) not in self.session.excluded:
            owed = self._missed(obj, operations)
        if owed and (seen := self.seen.get(uid)) and seen >= owed[1]:
            owed = None
        if not owed and not self.adopting:
            return
        operation, time = owed or (operations[0], self.until)
        gvr = {"group": resource.group, "version": resource.version, "resource": resource.resource}
        request = {"operation": operation, "resource": gvr}
        evaluated = self.session.evaluate(self.actor, obj, request)
        adopts = self.adopting and self._has_kyvernos(evaluated.plan)
        if adopts or (owed and (evaluated.plan or evaluated.error)):
            data = {"request": request, "time": time.isoformat(), "adopting": adopts}
            queue_for(self.generator, EXISTING, place, uid, data)
            self.found += 1

    def _missed(self, obj: JsonObject, operations: list[str]) -> tuple[str, datetime] | None:
        """The request since the last search that the rule should have met. Our own writes are none."""
        entries = dig_list(obj, "metadata", "managedFields")
        times = []
        if "CREATE" in operations and not any(entry.get("manager") == MANAGER for entry in entries):
            times.append(("CREATE", dig(obj, "metadata", "creationTimestamp")))
        if "UPDATE" in operations and not self.actor.behaviour.reads_old:
            times += [
                ("UPDATE", entry.get("time"))
                for entry in entries
                if entry.get("manager") not in (MANAGER, EDITOR)
                and not entry.get("subresource")
                and entry.get("time", "") > dig(obj, "metadata", "creationTimestamp")
            ]
        parsed = ((operation, datetime.fromisoformat(time)) for operation, time in times if time)
        return next((one for one in parsed if self.generator.since < one[1] <= self.until), None)

    def _has_kyvernos(self, plan: Plan | None) -> bool:
        try:
            return any(
                is_kyvernos(self.session.read(place), self.actor) for place in (plan.places if plan else ())
            )
        except LookupFailed:
            self.complete = False
            return False


def reconcile(session: Session) -> tuple[int, list[str]]:
    """The number of triggers that it queued, and why any could not be listed."""
    until = timezone.now() - timedelta(seconds=min(GRACE_SECONDS, session.settings.reconcile_seconds))
    searches = []
    for generator in Generator.objects.filter(cluster=session.cluster, removed=False):
        Generator.objects.filter(pk=generator.pk, digest=generator.digest).update(swept=True)
        actor = session.actor(generator.key)
        # Nobody knows who asked for an object that is merely there.
        if actor and actor.enforces and not actor.rule.needs_user:
            searches.append(_Search(session, generator, actor, until))
    targets, errors = {target for search in searches for target in search.actor.rule.targets}, []
    for batch in existing_objects(session.live.api, targets) if targets else ():
        session.alive()
        errors += [f"{batch.resource.resource}: {batch.error}"] if batch.error else []
        for search in searches:
            search.take(batch)
    for search in searches:
        search.finish()
    _forget(session)
    return sum(search.found for search in searches), errors


def _forget(session: Session) -> None:
    """Drops the rows of objects that have gone, where nothing follows from their going."""
    snapshot = Snapshot(session.live)
    for rows, selector in (
        (Link.objects.filter(generator__cluster=session.cluster, generator__synchronize=False), ""),
        (Made.objects.filter(cluster=session.cluster, links=None), LABEL),
    ):
        known = list(rows)
        snapshot.expect((row.place for row in known), selector)
        for row in known:
            with suppress(LookupFailed):
                if dig(snapshot.get(row.place), "metadata", "uid") != row.uid:
                    rows.filter(pk=row.pk, uid=row.uid).delete()
    WORK.of(session.cluster).filter(due_at=None, created_at__lt=settled_now() - FAILURES_KEPT).delete()
