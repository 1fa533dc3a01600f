"""Reviews on their way in, and decisions on their way through the spool."""

import io
import logging
import tempfile
from functools import cache
from pathlib import Path

import orjson

from admission.cluster.no_cluster import NoCluster
from admission.documents.reader import read_text
from admission.engine.decide import decide
from admission.engine.decision import Decision, new_decision_id
from admission.engine.release import Release
from admission.engine.reply import response
from admission.kube.manifest_review import manifest_review
from admission.kube.review import BadReview, Phase, Review
from admission.releases.linking import compile_release
from admission.spool.batch import Packer, decompress, unpack
from admission.spool.lines import assemble, decision_line
from admission.spool.redaction import Redactor
from admission.spool.segments import ALLOWED
from admission.values import JsonObject
from admission.webhook.body import PastLimit, read_review
from admission.webhook.envelope import Envelope
from devtools.fuzz.choices import Choices

VERSION = "admission.k8s.io/v1"

_SAMPLES = read_text(Path(__file__).with_name("samples.yaml").read_text()).documents
_OBJECTS = [document.body for document in _SAMPLES if document.body["apiVersion"] in ("v1", "apps/v1")]


class _Crashes(logging.Handler):
    """The engine turns a step's crash into an error, and logs it."""

    def emit(self, record: logging.LogRecord) -> None:
        raise AssertionError(record.getMessage())


def reviews(data: bytes) -> None:
    choices = Choices(data)
    request = _request(choices)
    if choices.below(2):
        request = choices.changed(request)
    body = orjson.dumps({"kind": "AdmissionReview", "apiVersion": VERSION, "request": request})
    damaged = choices.spliced(body) if choices.rarely() else body
    size = 1 + choices.below(4000)
    envelope = Envelope(damaged[start : start + size] for start in range(0, len(damaged), size))
    try:
        review = Review(read_review(io.BytesIO(damaged))[1], choices.one_of(list(Phase)))
    except (BadReview, PastLimit):
        return
    if damaged == body and len(orjson.dumps(review.uid)) < 256:
        assert (envelope.uid, envelope.api_version) == (review.uid, VERSION)
    decision = _decided(review)
    assert orjson.loads(orjson.dumps(response(decision)))["uid"] == review.uid
    _line(decision)


def spool(data: bytes) -> None:
    """Damage to one record is counted, and costs no other."""
    choices = Choices(data)
    decision = _decided(Review(_request(choices), choices.one_of(list(Phase))))
    line = _line(decision)
    damaged = line[: choices.below(len(line))] if choices.rarely() else choices.spliced(line)
    packer = Packer("host")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, new_decision_id() + ALLOWED)).write_bytes(line + damaged + line)
        packer.add(path)
    batch = unpack(packer.message())
    (part,) = batch.parts
    assert len(part.decisions) in (2, 3)
    assert len(part.decisions) == 3 or part.gaps or not damaged.strip(b"\n")
    for packed in part.decisions:
        record = assemble(decompress(packed.detail), [decompress(batch.bodies[d]) for d in packed.digests])
        assert record["request"]
        assert (packed.summary.id, record["request"]["uid"]) == (decision.id, decision.review.uid)


def _request(choices: Choices) -> JsonObject:
    sample = changed = choices.one_of(_OBJECTS)
    for _ in range(choices.below(4)):
        key = choices.one_of(list(sample))
        changed = changed | {key: choices.changed(changed[key])}
    request = manifest_review(sample, Phase.VALIDATE).request | {"uid": choices.text(), "object": changed}
    return request | choices.one_of(({}, {"operation": "UPDATE", "oldObject": sample}))


@cache
def _release() -> Release:
    return compile_release([document for document in _SAMPLES if document.body not in _OBJECTS], 1)


def _decided(review: Review) -> Decision:
    log, crashes = logging.getLogger(decide.__module__), _Crashes()
    log.addHandler(crashes)
    try:
        return decide(_release(), review, NoCluster())
    finally:
        log.removeHandler(crashes)


def _line(decision: Decision) -> bytes:
    return decision_line(decision, Redactor().redact(decision, _release()))
