"""Read whole records back, for pages, exports and replay."""

from collections.abc import Iterable, Iterator

from admission.spool.batch import DIGEST_BYTES, decompress
from admission.spool.lines import assemble
from admission.spool.record import Record
from portal.log.models import Body, Decision


def load_records(
    decisions: Iterable[Decision], *, for_worker: bool = False
) -> Iterator[tuple[Decision, Record]]:
    """Each decision with its record, which docs/decisions.md describes. Give a page at a time.

    A decision that retention has removed since it was read is left out.
    """
    wanted = [(decision, split_digests(bytes(decision.digests))) for decision in decisions]
    rows = Body.objects.filter(digest__in={digest for _, digests in wanted for digest in digests})
    stored = {bytes(digest): decompress(bytes(data)) for digest, data in rows.values_list("digest", "data")}
    for decision, digests in wanted:
        if all(digest in stored for digest in digests):
            bodies = [stored[digest] for digest in digests]
            yield decision, assemble(decompress(bytes(decision.detail)), bodies, for_worker=for_worker)


def split_digests(digests: bytes) -> list[bytes]:
    return [digests[start : start + DIGEST_BYTES] for start in range(0, len(digests), DIGEST_BYTES)]
