"""A stored release as a release copy."""

from dataclasses import replace

from admission.releases.disk_copy import Copy, Provenance, encode_copy
from portal.clusters.holds import Holds
from portal.clusters.models import Cluster, unmarked_copies
from portal.registration.cluster_identity import home_uid
from portal.store.installation import installation_id
from portal.store.models import Release
from portal.store.releases import release_contents


def copy_of(cluster: Cluster, number: int) -> bytes:
    contents = release_contents(number)
    unlowered = replace(contents, holds=Holds()).documents()
    origin = _published(number).model_copy(
        update={
            "installation": installation_id(),
            "cluster": home_uid(cluster),
            "sources": dict(
                sorted((i.full, s) for i, r in contents.revisions.items() if (s := r.entry.source))
            ),
            "lowered": contents.holds.listing(),
            "unlowered": [document.body for document in unlowered] if contents.holds else None,
            "unmarked_copies": unmarked_copies(cluster),
        }
    )
    return encode_copy(number, [document.body for document in contents.documents()], origin)


def mark_of(number: int) -> str:
    return Copy(number, [], _published(number), b"").mark


def _published(number: int) -> Provenance:
    return Provenance(
        published_at=Release.objects.filter(number=number).values_list("created_at", flat=True).first()
    )
