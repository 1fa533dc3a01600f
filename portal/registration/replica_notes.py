"""What replicas have told each other while they could not report. It may be all that is known of one."""

from collections.abc import Sequence

from django.utils import timezone

from portal.clusters.agents.messages import ReplicaNote
from portal.clusters.models import Cluster
from portal.registration.models import Replica
from portal.registration.silences import note_return, note_silences


def take_notes(cluster: Cluster, notes: Sequence[ReplicaNote]) -> None:
    """A replica that has not said that it stopped is silent from then on, and so gets its gap."""
    for note in notes:
        fields = note.state.model_dump() | {"seen_at": min(note.seen_at, timezone.now())}
        row, _ = Replica.objects.get_or_create(fields, cluster=cluster, name=note.name)
        Replica.objects.filter(pk=row.pk, seen_at__lte=fields["seen_at"]).update(**fields)
        if note.state.stopped:
            note_return(cluster, note.name)
    if notes:
        note_silences(cluster)
