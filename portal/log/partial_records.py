"""Read what decisions were about and what each rule found, at a fraction of the cost of their records."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

import orjson

from admission.kube.review import Phase, Review
from admission.spool.batch import decompress
from admission.values import JsonObject
from portal.log import bulk
from portal.log.models import Body, Decision
from portal.log.records import split_digests

_COLUMNS = ("id", "phase", "release", "allowed", "digests", "detail")


class Skimmed(NamedTuple):
    id: UUID
    release: int
    allowed: bool
    review: Review
    """Of its objects' fields, only `metadata` is sure to be there."""
    outline: bytes
    """The record's `results` as JSON, without times and notes. Most decisions share theirs."""
    notes: list[tuple[int, JsonObject]]
    """What the result at each of these positions holds besides."""


def skim(ids: Sequence[str]) -> Iterator[Skimmed]:
    """Those that are still in the log, and whose request was parsed."""
    rows = []
    for *columns, digests, stored in bulk.select(Decision, _COLUMNS, ids):
        detail = orjson.loads(decompress(stored))
        cuts = zip(detail["cuts"], split_digests(digests), strict=True)
        wanted = [(cut, digest) for cut, digest in cuts if cut[0] == "results" or cut[2:] == ["metadata"]]
        if wanted:
            rows.append((columns, detail, wanted))
    used = {digest for *_, wanted in rows for _, digest in wanted}
    bodies = {digest: decompress(data) for digest, data in bulk.select(Body, ("digest", "data"), [*used])}
    for (key, phase, release, allowed), detail, wanted in rows:
        request = detail["request"]
        try:
            outline = bodies[wanted[0][1]]
            for (_, field, _), digest in wanted[1:]:
                request[field]["metadata"] = orjson.loads(bodies[digest])
        except KeyError:
            continue  # retention has removed it meanwhile
        review = Review(request, Phase(phase))
        yield Skimmed(UUID(str(key)), release, bool(allowed), review, outline, detail["notes"])
