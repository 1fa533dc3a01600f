"""The limits on images, against a registry that is a table of replies."""

import base64
import hashlib
import threading
from contextlib import closing
from itertools import pairwise

import orjson
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from admission.base import limits
from admission.base.errors import LookupFailed
from admission.base.limits import MIB, Deadline
from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.images import shared_calls
from admission.images.queries import Attestor, ImageData, Prefetch, ResolveImage, VerifyImage
from admission.images.shared_calls import Flights, Kept, Turn
from devtools.process import wait_until
from tests.admission.images.authority import new_key, pem
from tests.admission.images.support import SCAN, by_key, classic, running, submit, verdict
from tests.support.engine import release_of
from tests.support.loopback import serving

KEY = new_key()
SIGNER = Attestor(key=pem(KEY), ignore_log=True)
DIGEST = "sha256:" + "a" * 64
TAG = "manifests/" + DIGEST.replace(":", "-")
SIMPLE = "application/vnd.dev.cosign.simplesigning.v1+json"


class Registry:
    def __init__(self):
        self.replies, self.links = {}, {}

    def respond(self, call):
        path = call.path.removeprefix("/v2/app/")
        headers = {"Link": self.links[path]} if path in self.links else {}
        call.reply(200 if path in self.replies else 404, self.replies.get(path, b""), **headers)

    def add(self, kind, content):
        digest = "sha256:" + hashlib.sha256(content).hexdigest()
        self.replies[f"{kind}/{digest}"] = content
        return {"digest": digest, "mediaType": SIMPLE}

    def list_layers(self, suffix, layers):
        self.replies[TAG + suffix] = orjson.dumps({"layers": layers})

    def ask(self, query):
        return self.cluster.answer(query, Deadline(60))

    def verify(self, **fields):
        return self.ask(VerifyImage(f"{self.place}/app@{DIGEST}", attestor=SIGNER, **fields))["refusal"]


@pytest.fixture
def registry():
    registry = Registry()
    with (
        serving(lambda call: registry.respond(call)) as server,
        closing(open_cluster(Connection(allowed_hosts=(server.place,)))) as registry.cluster,
    ):
        server.socket.listen(64)
        registry.place = server.place
        yield registry


def described(registry, manifest_size=0, blob_size=0):
    manifest = orjson.dumps({"config": registry.add("blobs", b"{}".ljust(blob_size))}).ljust(manifest_size)
    registry.ask(ImageData(f"{registry.place}/app@{registry.add('manifests', manifest)['digest']}"))


def tagged(registry, *sizes):
    registry.list_layers(".sig", [registry.add("blobs", b" " * size) for size in sizes])
    registry.verify()


def referred(registry, count=0, pages=1):
    listed = orjson.dumps({"manifests": [registry.add("manifests", b"{}") | {"mediaType": ""}] * count})
    paths = [f"referrers/{DIGEST}", *(f"referrers/{DIGEST}?page={n}" for n in range(1, pages))]
    registry.replies |= dict.fromkeys(paths, listed)
    registry.links = {path: f'<{following}>; rel="next"' for path, following in pairwise(paths)}
    registry.verify()


REFUSED = {  # name: (what is tried with a number, the limit, the cause)
    "manifest": (lambda registry, n: described(registry, manifest_size=n), 4 * MIB, "4,194,304 bytes"),
    "blob": (lambda registry, n: described(registry, blob_size=n), 16 * MIB, "16,777,216 bytes"),
    "pages": (lambda registry, n: referred(registry, pages=n), 10, "limit of 10 pages"),
    "signatures": (lambda registry, n: tagged(registry, *[1] * n), 100, "limit of 100"),
    "bundles": (referred, 100, "limit of 100"),
    "signatures' size": (lambda registry, n: tagged(registry, 16 * MIB, 16 * MIB - 1, n - 32 * MIB + 1), 32 * MIB, "33,554,432 bytes"),
}  # fmt: skip


@pytest.mark.parametrize("attempt, limit, cause", REFUSED.values(), ids=list(REFUSED))
def test_registry(registry, attempt, limit, cause):
    attempt(registry, limit)
    with pytest.raises(LookupFailed, match=cause):
        attempt(registry, limit + 1)


@pytest.mark.parametrize("count, cause", [(100, "is not in its registry"), (101, "than the limit of 100")])
def test_images_for_a_rule(registry, count, cause):
    manifest = running(*(f"{registry.place}/app:{n}" for n in range(count)))
    found = verdict(submit(release_of(classic(by_key(SIGNER.key))), manifest, registry.cluster))
    assert (found.startswith("fail"), cause in found) == (True, True)


def test_calls_to_a_registry(registry):
    turns, arrived = threading.Semaphore(0), []

    def respond(call):
        if call.command == "HEAD":
            arrived.append(call.path)
            turns.acquire(timeout=60)
        call.reply(404)

    registry.respond = respond
    queries = tuple(ResolveImage(f"{registry.place}/app:{n}") for n in range(17))
    registry.ask(Prefetch(queries))
    wait_until(lambda: len(arrived) >= 16, "16 calls")
    with pytest.raises(LookupFailed, match="time limit"):
        registry.cluster.answer(queries[-1], Deadline(0.3))
    assert len(arrived) == 16
    turns.release(100)
    assert registry.ask(queries[-1]) is None


@pytest.mark.parametrize("entries, size", [(10_000, 0), (64, MIB)], ids=["entries", "size"])
def test_image_cache(entries, size):
    cache, fetched = Flights(), []

    def get(key, size):
        cache.get(key, lambda turn: fetched.append(key) or Kept(key, 3600, size), Turn.of(Deadline()))

    for key in (*range(entries), *range(entries)):
        get(key, size)
    assert len(fetched) == entries
    get("one more", min(size, 1))
    get(0, size)
    assert fetched[entries:] == ["one more", 0]


def encoded(data):
    return base64.b64encode(data).decode()


def signed(data):
    return encoded(KEY.sign(data, ec.ECDSA(hashes.SHA256())))


def sign(registry):
    claim = orjson.dumps({"critical": {"image": {"docker-manifest-digest": DIGEST}}})
    notes = {"dev.cosignproject.cosign/signature": signed(claim)}
    registry.list_layers(".sig", [registry.add("blobs", claim) | {"annotations": notes}])


def attest(registry):
    kind = "application/vnd.in-toto+json"
    claim = orjson.dumps({"predicateType": SCAN, "subject": [{"digest": dict([DIGEST.split(":")])}]})
    signature = signed(b"DSSEv1 %d %b %d %b" % (len(kind), kind.encode(), len(claim), claim))
    envelope = orjson.dumps(
        {"payloadType": kind, "payload": encoded(claim), "signatures": [{"sig": signature}]}
    )
    layer = registry.add("blobs", envelope) | {"mediaType": "application/vnd.dsse.envelope.v1+json"}
    registry.list_layers(".att", [layer])


AGES = {
    "signature": (sign, {}, 3600),
    "attestation": (attest, {"attestation": SCAN, "with_statements": True}, 60),
}


@pytest.mark.parametrize("vouch, fields, seconds", AGES.values(), ids=list(AGES))
def test_age_in_the_image_cache(registry, clock, vouch, fields, seconds):
    clock.drive(shared_calls, limits)
    vouch(registry)
    assert registry.verify(**fields) == ""
    registry.replies.clear()
    assert [registry.verify(**fields) == "" for clock.now in (seconds - 0.1, seconds + 0.1)] == [True, False]
