"""The payload, the certificate, the timestamp and the log's entry must all be of one signature."""

import base64
import time
from types import SimpleNamespace

import orjson
import pytest

from tests.admission.images.authority import IN_TOTO, ISSUER, SIGN, b64, new_key, pem, sha256, sign
from tests.admission.images.support import MANIFEST, SCAN, all_of, classic, running, submit, tag_of, verdict
from tests.admission.images.timestamps import TimestampAuthority
from tests.support.engine import release_of

DEV = {"issuer": ISSUER, "subject": "dev@example.com"}
YESTERDAY = time.time() - 86400
KEY = new_key()
BAD_ENTRY = "does not verify against the trust root"
NO_STAMP = "no timestamp from the policy's timestamp authority"


@pytest.fixture(scope="module")
def past(authority):
    """A certificate that expired yesterday, and a timestamp authority of that time."""
    return SimpleNamespace(
        certificate=authority.issue(KEY, at=YESTERDAY), clock=TimestampAuthority(authority, YESTERDAY)
    )


@pytest.fixture
def image(registry):
    return registry.image("one")


@pytest.fixture
def judge(registry, cluster):
    def judge(policy):
        found = verdict(submit(release_of(policy), running(f"{registry.host}/one:v1"), cluster))
        return found.partition("is not verified: ")[2] or found

    return judge


def stamped_by(past):
    return {"keyless": DEV | {"rekor": {"ignoreTlog": True}, "ctlog": {"tsaCertChain": past.clock.chain}}}


def value_of(bundle):
    return base64.b64decode(bundle["dsseEnvelope"]["signatures"][0]["sig"])


def add_stamp(bundle, stamp):
    stamps = {"rfc3161Timestamps": [{"signedTimestamp": b64(stamp)}]}
    bundle["verificationMaterial"]["timestampVerificationData"] = stamps


@pytest.mark.parametrize(
    "held, stamped, expected",
    [
        ("new", "new", "pass"),
        ("old new", "old", "the bundle holds more than one signature"),
        ("new old", "old", "the bundle holds more than one signature"),
        ("new", "old", f"the signature has {NO_STAMP}"),
    ],
)
def test_an_expired_certificates_key_signs_no_new_image(
    registry, authority, past, image, judge, held, stamped, expected
):
    bundle, old = (authority.bundle(one, KEY, past.certificate) for one in (image["digest"], "0" * 64))
    values = {"new": value_of(bundle), "old": value_of(old)}
    bundle["dsseEnvelope"]["signatures"] = [{"sig": b64(values[name])} for name in held.split()]
    add_stamp(bundle, past.clock.stamp(values[stamped]))
    registry.attach("one", image, bundle)
    assert judge(classic(stamped_by(past))) == expected


@pytest.mark.parametrize(
    "entry", [{"keyless": DEV}, {"keys": {"publicKeys": pem(KEY)}}], ids=["keyless", "key"]
)
@pytest.mark.parametrize("damage", ["", "signed again", "bad proof", "no proof", "bad promise"])
def test_a_bundles_entry(registry, authority, image, judge, entry, damage):
    certificate = authority.issue(KEY)
    bundle, again = (authority.bundle(image["digest"], KEY, certificate) for _ in range(2))
    (logged,), (other,) = (one["verificationMaterial"]["tlogEntries"] for one in (bundle, again))
    match damage:
        case "signed again":
            bundle["dsseEnvelope"] = again["dsseEnvelope"]
        case "bad proof":
            logged["inclusionProof"] = other["inclusionProof"]
        case "no proof":
            del logged["inclusionProof"]
        case "bad promise":
            logged["inclusionPromise"] = other["inclusionPromise"]
    registry.attach("one", image, bundle)
    assert (BAD_ENTRY if damage else "pass") in judge(classic(entry))


def hashed(data):
    return {"algorithm": "sha256", "value": sha256(data).hex()}


class Layer:
    """A signature or an attestation in the tag form, with a new signature of the same payload each time."""

    def __init__(self, image, certificate, suffix, keys=(KEY,)):
        self.image, self.certificate, self.suffix = image, certificate, suffix
        if suffix == ".sig":
            self.blob = orjson.dumps({"critical": {"image": {"docker-manifest-digest": image["digest"]}}})
            self.stamped = self.value = sign(KEY, self.blob)
            return
        subject = {"digest": {"sha256": image["digest"][7:]}}
        self.payload = orjson.dumps({"predicateType": SCAN, "subject": [subject], "predicate": {}})
        message = f"DSSEv1 {len(IN_TOTO)} {IN_TOTO} {len(self.payload)} ".encode() + self.payload
        self.values = [sign(key, message) for key in keys]
        listed = [{"sig": b64(value)} for value in self.values]
        envelope = {"payloadType": IN_TOTO, "payload": b64(self.payload), "signatures": listed}
        self.stamped = self.blob = orjson.dumps(envelope)
        self.value = self.values[0]

    def entry(self, authority, kind, version):
        value, signer = b64(self.value), b64(pem(self.certificate).encode())
        if self.suffix == ".sig":
            signature = {"content": value, "publicKey": {"content": signer}}
            spec = {"data": {"hash": hashed(self.blob)}, "signature": signature}
        elif kind == "dsse":
            spec = {"envelopeHash": hashed(self.blob), "payloadHash": hashed(self.payload)}
            spec["signatures"] = [{"signature": value, "verifier": signer}]
        else:
            spec = {"content": {"hash": hashed(self.blob), "payloadHash": hashed(self.payload)}}
            if version == "0.0.1":
                spec["publicKey"] = signer
            else:
                listed = [{"sig": b64(value.encode()), "publicKey": signer}]
                spec["content"]["envelope"] = {"payloadType": IN_TOTO, "signatures": listed}
        return {"bundle": orjson.dumps(authority.promise(kind, spec, YESTERDAY, version)).decode()}

    def push(self, registry, notes):
        is_signature = self.suffix == ".sig"
        kind = "dev.cosign.simplesigning.v1" if is_signature else "dsse.envelope.v1"
        notes = {
            f"dev.sigstore.cosign/{k}": v for k, v in (notes | {"certificate": pem(self.certificate)}).items()
        }
        notes["dev.cosignproject.cosign/signature"] = b64(self.value) if is_signature else ""
        layer = registry.blob("one", self.blob, f"application/vnd.{kind}+json") | {"annotations": notes}
        config = registry.blob("one", b"{}", "application/vnd.oci.image.config.v1+json")
        manifest = {"mediaType": MANIFEST, "config": config, "layers": [layer]}
        registry.put("one", tag_of(self.image, self.suffix), manifest)

    def policy(self, entry):
        if self.suffix == ".sig":
            return classic(entry)
        return classic(attestations=[{"type": SCAN, "attestors": all_of(entry)}])


ENTRIES = [
    (".sig", "hashedrekord", "0.0.1"),
    (".att", "dsse", "0.0.1"),
    (".att", "intoto", "0.0.1"),
    (".att", "intoto", "0.0.2"),
]


@pytest.mark.parametrize("suffix, kind, version", ENTRIES)
@pytest.mark.parametrize("is_own", [True, False], ids=["its own", "another signature's"])
def test_an_entry_in_the_tag_form(registry, authority, past, image, judge, suffix, kind, version, is_own):
    layer, other = (Layer(image, past.certificate, suffix) for _ in range(2))
    layer.push(registry, (layer if is_own else other).entry(authority, kind, version))
    for entry in ({"keyless": DEV}, {"keys": {"publicKeys": pem(KEY)}}):
        assert ("pass" if is_own else BAD_ENTRY) in judge(layer.policy(entry))


@pytest.mark.parametrize("suffix, kind, version", ENTRIES[1:])
def test_cosign_accepts_these_attestations(registry, cosign, authority, past, image, suffix, kind, version):
    layer = Layer(image, past.certificate, suffix)
    layer.push(registry, layer.entry(authority, kind, version))
    flags = (
        f"--certificate-identity dev@example.com --certificate-oidc-issuer {ISSUER} --new-bundle-format=false"
    )
    line = f"verify-attestation --type {SCAN} --trusted-root root.json {flags} {registry.host}/one:v1"
    done = cosign.run(line, check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("suffix", [".sig", ".att"])
@pytest.mark.parametrize("is_own", [True, False], ids=["its own", "another signature's"])
def test_a_timestamp_in_the_tag_form(registry, past, image, judge, suffix, is_own):
    layer, other = (Layer(image, past.certificate, suffix) for _ in range(2))
    stamp = {"SignedRFC3161Timestamp": b64(past.clock.stamp((layer if is_own else other).stamped))}
    layer.push(registry, {"rfc3161timestamp": orjson.dumps(stamp).decode()})
    assert ("pass" if is_own else NO_STAMP) in judge(layer.policy(stamped_by(past)))


@pytest.mark.parametrize("logged, expected", [(1, "pass"), (0, BAD_ENTRY)])
def test_each_signer_of_an_envelope_needs_its_own_entry(
    registry, authority, past, image, judge, logged, expected
):
    layer = Layer(image, past.certificate, ".att", keys=(new_key(), KEY))
    layer.value = layer.values[logged]
    layer.push(registry, layer.entry(authority, "dsse", "0.0.1"))
    assert expected in judge(layer.policy({"keys": {"publicKeys": pem(KEY)}}))


@pytest.mark.parametrize(
    "at, is_told, expected",
    [(YESTERDAY, True, "pass"), (None, True, "has expired"), (None, False, "has expired")],
    ids=["in time", "too late", "at no time"],
)
def test_a_certificate_that_the_policy_names(registry, authority, past, image, judge, at, is_told, expected):
    bundle = authority.bundle(image["digest"], KEY, past.certificate, at)
    if not is_told:
        del bundle["verificationMaterial"]["tlogEntries"][0]["inclusionPromise"]
    registry.attach("one", image, bundle)
    assert expected in judge(classic({"certificates": {"cert": pem(past.certificate)}}))


def test_a_log_that_tells_no_time_needs_a_timestamp(registry, authority, image, judge):
    bundle = authority.bundle(image["digest"], KEY, authority.issue(KEY))
    del bundle["verificationMaterial"]["tlogEntries"][0]["inclusionPromise"]
    registry.attach("one", image, bundle)
    assert "has no time from its log" in judge(classic({"keyless": DEV}))


@pytest.mark.parametrize("chain", ["unknown", "whole", "root only"])
def test_a_bundle_with_a_timestamp_and_an_entry(registry, authority, past, image, judge, chain):
    """The library can use only a whole chain, and must not be asked otherwise."""
    bundle = authority.bundle(image["digest"], KEY, past.certificate, YESTERDAY)
    add_stamp(bundle, past.clock.stamp(value_of(bundle)))
    if chain != "unknown":
        del bundle["verificationMaterial"]["tlogEntries"][0]["inclusionPromise"]
    registry.attach("one", image, bundle)
    chains = {"unknown": "", "whole": past.clock.chain, "root only": pem(authority.root)}
    assert judge(classic({"keyless": DEV | {"ctlog": {"tsaCertChain": chains[chain]}}})) == "pass"


@pytest.mark.parametrize("kind, expected", [("SigstoreBundle", "pass"), ("Cosign", "it is not signed")])
def test_a_signed_manifest_counts_only_where_any_bundle_does(
    registry, authority, image, judge, kind, expected
):
    manifest = registry.http.get("one/manifests/v1").content
    bundle = authority.bundle(image["digest"], KEY)
    del bundle["dsseEnvelope"]
    digest = {"algorithm": "SHA2_256", "digest": b64(sha256(manifest))}
    bundle["messageSignature"] = {"messageDigest": digest, "signature": b64(sign(KEY, manifest))}
    registry.attach("one", image, bundle)
    entry = {"keys": {"publicKeys": pem(KEY), "rekor": {"ignoreTlog": True}}}
    assert judge(classic(entry, type=kind)) == expected


@pytest.mark.parametrize("predicate", [SIGN, SCAN])
def test_any_bundle_that_counts_as_a_signature_needs_the_annotations(
    registry, authority, image, judge, predicate
):
    registry.attach("one", image, authority.bundle(image["digest"], KEY, predicate=predicate))
    policy = classic({"keys": {"publicKeys": pem(KEY)}}, type="SigstoreBundle", annotations={"env": "prod"})
    assert judge(policy) == "the signature lacks the annotation env=prod"
