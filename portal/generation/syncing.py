"""Find the synchronized triggers whose rule, sources or objects have changed.

It compares with the cluster and not with requests, so it needs no hook on Secrets, sees into the namespaces
that the registration leaves out, and misses nothing while Gatehouse is down.
"""

from django.db import transaction

from admission.base.errors import LookupFailed
from admission.engine.generation.plan import Place
from portal.generation.generated_objects import LABEL
from portal.generation.models import Generator, Link, Work
from portal.generation.queue import RECHECK, queue_for
from portal.generation.session import Session
from portal.generation.versions import Snapshot, digest, version_of


def queue_differences(session: Session) -> int:
    snapshot, queued = Snapshot(session.live), 0
    generators = Generator.objects.filter(cluster=session.cluster)
    for generator in generators.filter(removed=True):
        _retire(generator)
    for generator in generators.filter(synchronize=True, removed=False).exclude(digest=""):
        session.alive()
        # The row may be from a version of Gatehouse that deleted what this rule makes.
        if generator.cleans_up and (actor := session.actor(generator.key)) and actor.behaviour.orphan:
            generators.filter(pk=generator.pk, digest=generator.digest).update(cleans_up=False)
        links = list(generator.links.exclude(evaluated_at=None).prefetch_related("made"))
        snapshot.expect(link.place for link in links)
        snapshot.expect((made.place for link in links for made in link.made.all()), LABEL)
        snapshot.expect(Place(*fields) for link in links for by_name, fields, _ in link.sources if by_name)
        for link in links:
            try:
                found = difference(link, generator, snapshot)
            except LookupFailed:
                continue  # nothing is known, so nothing is restored or removed
            if found != link.noticed:
                _notice(link, generator, found)
                queued += bool(found)
    return queued


def difference(link: Link, generator: Generator, snapshot: Snapshot) -> str:
    """Empty if all is as the worker left it, and otherwise a digest of how it is. Raises LookupFailed."""
    pairs = [(link.digest, generator.digest), (link.version, version_of(snapshot.get(link.place)))]
    pairs += [(was, snapshot.source_version(by_name, fields)) for by_name, fields, was in link.sources]
    pairs += sorted((made.version, version_of(snapshot.get(made.place))) for made in link.made.all())
    return digest(pairs) if any(was != now for was, now in pairs) else ""


def _notice(link: Link, generator: Generator, found: str) -> None:
    with transaction.atomic():
        if Link.objects.filter(pk=link.pk).update(noticed=found) and found:
            queue_for(generator, RECHECK, link.place, link.uid, {})


def _retire(generator: Generator) -> None:
    # The rule may have been published again since this row was read.
    unchanged = Generator.objects.filter(pk=generator.pk, removed=True)
    if not generator.cleans_up or not generator.links.exists():
        unchanged.delete()
        return
    queued = Work.objects.filter(generator=generator).values("trigger_uid")
    for link in generator.links.exclude(uid__in=queued):
        queue_for(generator, RECHECK, link.place, link.uid, {})
