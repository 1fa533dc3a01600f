"""Certificates and transparency logs. cosign and the sigstore library give second opinions."""

import base64
import shutil
import subprocess
import sys
import time

import orjson
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec

from admission.images.trust import PUBLIC_ROOT_FILE, parse_trust_root
from devtools.environment import clean_environment
from devtools.programs import NO_NETWORK
from tests.admission.images.authority import ISSUER, Authority, b64, new_key, pem, private_pem, sha256
from tests.admission.images.support import cel, classic, running, submit, tag_of, verdict
from tests.support.engine import release_of
from tests.support.shared import missing

DEV = {"issuer": ISSUER, "subject": "dev@example.com"}
YESTERDAY = time.time() - 86400
KEY, OTHER = new_key(), Authority()


@pytest.fixture(scope="module")
def keyless(registry, cosign, authority):
    """`bundle` and `tag`: signed yesterday by dev@example.com, whose certificate has since expired."""
    key = cosign.key("alice")
    certificate = authority.issue(key, at=YESTERDAY)
    image = registry.image("keyless", "bundle")
    registry.attach("keyless", image, authority.bundle(image["digest"], key, certificate, YESTERDAY))

    image = registry.image("keyless", "tag")
    cosign.sign("keyless", image, "tag")
    manifest = registry.get("keyless", tag_of(image, ".sig"))
    (layer,) = manifest["layers"]
    notes = layer["annotations"]
    signed = {
        "content": notes["dev.cosignproject.cosign/signature"],
        "publicKey": {"content": b64(pem(certificate).encode())},
    }
    spec = {"data": {"hash": {"algorithm": "sha256", "value": layer["digest"][7:]}}, "signature": signed}
    notes["dev.sigstore.cosign/bundle"] = orjson.dumps(
        authority.promise("hashedrekord", spec, YESTERDAY)
    ).decode()
    notes["dev.sigstore.cosign/certificate"], notes["dev.sigstore.cosign/chain"] = (
        pem(certificate),
        pem(authority.root),
    )
    registry.put("keyless", tag_of(image, ".sig"), manifest)
    return certificate


@pytest.mark.parametrize("form", ["bundle", "tag"])
def test_cosign_accepts_the_fixtures(keyless, registry, cosign, form):
    flags = f"--certificate-identity dev@example.com --certificate-oidc-issuer {ISSUER} --new-bundle-format={form == 'bundle'}"
    done = cosign.run(f"verify --trusted-root root.json {flags} {registry.host}/keyless:{form}", check=False)
    assert done.returncode == 0, done.stdout


def identity(**fields):
    return lambda ca, leaf: classic({"keyless": DEV | fields})


def cel_identity(*identities):
    return lambda ca, leaf: cel({"keyless": {"identities": list(identities)}})


def cel_extension(repository):
    extensions = {"githubWorkflowRepository": repository}
    return lambda ca, leaf: cel({"keyless": {"identities": [DEV], "additionalExtensions": extensions}})


WRONG_SIGNER = "the signer is 'dev@example.com' of the issuer 'https://issuer.example'"
POLICIES = {  # name: (policy for the authority and the signer's certificate, text in the verdict)
    "identity": (identity(), "pass"),
    "wildcard": (identity(subject="*@example.com"), "pass"),
    "expressions": (identity(subject=None, subjectRegExp="^dev@", issuer=None, issuerRegExp="example$"), "pass"),
    "other subject": (identity(subject="ops@example.com"), WRONG_SIGNER),
    "part of the subject": (identity(subject="dev@example"), WRONG_SIGNER),
    "a dot is a dot": (identity(subject="d.v@example.com"), WRONG_SIGNER),
    "other issuer": (identity(issuer="https://other.example"), WRONG_SIGNER),
    "extension": (identity(additionalExtensions={"githubWorkflowRepository": "shop/*"}), "pass"),
    "other extension": (identity(additionalExtensions={"1.3.6.1.4.1.57264.1.5": "bank/*"}), "extensions are not"),
    "absent extension": (identity(additionalExtensions={"githubWorkflowRef": "*"}), "extensions are not"),
    "other roots": (identity(roots=pem(OTHER.root)), "not from a trusted authority"),
    "other log": (identity(rekor={"pubkey": pem(OTHER.log)}), "does not verify against the trust root"),
    "other certificate log": (identity(ctlog={"pubkey": pem(OTHER.certificate_log)}), "no timestamp (SCT)"),
    "with no log it has expired": (identity(rekor={"ignoreTlog": True}), "was not valid at"),
    "old spelling": (lambda ca, leaf: classic(**DEV), "pass"),
    "chain": (lambda ca, leaf: classic({"certificates": {"certChain": pem(ca.root)}}), "pass"),
    "certificate": (lambda ca, leaf: classic({"certificates": {"cert": pem(leaf), "certChain": pem(ca.root)}}), "pass"),
    "certificate of another chain": (lambda ca, leaf: classic({"certificates": {"cert": pem(leaf), "certChain": pem(OTHER.root)}}), "not from a trusted"),
    "other certificate": (lambda ca, leaf: classic({"certificates": {"cert": pem(ca.issue(KEY))}}), "not with this key"),
    "cel": (cel_identity(DEV | {"subject": "ops@example.com"}, DEV), "pass"),
    "cel takes no wildcard": (cel_identity(DEV | {"subject": "*"}), WRONG_SIGNER),
    "cel expression": (cel_identity({"issuer": ISSUER, "subjectRegExp": r"@example\.com$"}), "pass"),
    "cel computed subject": (cel_identity({"issuer": ISSUER, "subjectExpression": "'^dev@' + 'example'"}), "pass"),
    "cel other computed subject": (cel_identity(DEV | {"subjectExpression": "'^' + object.metadata.name"}), WRONG_SIGNER),
    "cel extension": (cel_extension("shop/*"), "pass"),
    "cel other extension": (cel_extension("bank/*"), "extensions are not"),
    "cel chain": (lambda ca, leaf: cel({"certificate": {"certChain": {"value": pem(ca.root)}}}), "pass"),
}  # fmt: skip


@pytest.mark.parametrize("form", ["bundle", "tag"])
@pytest.mark.parametrize("policy, text", POLICIES.values(), ids=list(POLICIES))
def test_policies(keyless, registry, authority, cluster, form, policy, text):
    found = verdict(
        submit(release_of(policy(authority, keyless)), running(f"{registry.host}/keyless:{form}"), cluster)
    )
    assert found == "pass" if text == "pass" else found.startswith("fail") and text in found, found


def test_the_public_root_is_the_default_and_a_policy_can_bring_its_own(keyless, registry, authority, connect):
    own = {
        "roots": pem(authority.root),
        "rekor": {"pubkey": pem(authority.log)},
        "ctlog": {"pubkey": pem(authority.certificate_log)},
    }
    cluster, manifest = connect(trust_root=None), running(f"{registry.host}/keyless:bundle")
    found = [
        verdict(submit(release_of(classic({"keyless": DEV | extra})), manifest, cluster))[:4]
        for extra in ({}, own)
    ]
    assert found == ["fail", "pass"]
    root = parse_trust_root(PUBLIC_ROOT_FILE.read_bytes())
    assert all((root.logs, root.certificate_logs, root.authorities, root.clocks))


@pytest.mark.parametrize("form", ["value", "expression"])
def test_a_policys_trusted_root_takes_the_place_of_the_installations(
    keyless, registry, cosign, connect, form
):
    def judged(root_file, cluster):
        text = root_file.read_text()
        root = {"value": text} if form == "value" else {"expression": "object.metadata.annotations.root"}
        manifest = running(f"{registry.host}/keyless:bundle")
        manifest["metadata"]["annotations"] = {"root": text}
        policy = cel(
            {"keyless": {"identities": [DEV]}, "trustedRoot": root, "tuf": {"mirror": "https://tuf.example"}}
        )
        return verdict(submit(release_of(policy), manifest, cluster))[:4]

    assert judged(cosign.folder / "root.json", connect(trust_root=None)) == "pass"
    assert judged(PUBLIC_ROOT_FILE, connect()) == "fail"


@pytest.mark.parametrize("subject", ["''", "'('"])
def test_a_computed_subject_that_is_no_pattern_admits_nobody(keyless, registry, cluster, subject):
    policy = cel({"keyless": {"identities": [{"issuer": ISSUER, "subjectExpression": subject}]}})
    assert (
        verdict(submit(release_of(policy), running(f"{registry.host}/keyless:bundle"), cluster))[:5]
        == "error"
    )


def test_the_public_root_is_not_behind_the_librarys(offline, tmp_path):
    """When this fails, Sigstore has changed its keys: take the library's file."""
    code = "from sigstore.models import ClientTrustConfig; ClientTrustConfig.production(offline=True)"
    environment = clean_environment(HOME=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    subprocess.run(
        [*NO_NETWORK, sys.executable, "-c", code], env=environment, check=True, capture_output=True
    )
    (theirs,) = tmp_path.rglob("trusted_root.json")
    assert orjson.loads(PUBLIC_ROOT_FILE.read_bytes()) == orjson.loads(theirs.read_bytes())


def good(ca, digest):
    return ca.bundle(digest, KEY, ca.issue(KEY))


def with_entry(change):
    def make(ca, digest):
        bundle = good(ca, digest)
        entries = bundle["verificationMaterial"]["tlogEntries"]
        entries[:] = change(ca, entries[0], digest)
        return bundle

    return make


def entries_of(bundle):
    return bundle["verificationMaterial"]["tlogEntries"]


BAD_ENTRY = "does not verify against the trust root"
BUNDLES = {  # name: (bundle for the authority and a digest, text in the verdict)
    "sound": (good, "pass"),
    "no entry": (with_entry(lambda ca, entry, digest: []), "no proof of being in"),
    "another image's entry": (with_entry(lambda ca, entry, digest: entries_of(good(ca, "0" * 64))), BAD_ENTRY),
    "another signer's entry": (with_entry(lambda ca, entry, digest: entries_of(ca.bundle(digest, KEY))), BAD_ENTRY),
    "another log": (lambda ca, digest: OTHER.bundle(digest, KEY, ca.issue(KEY)), BAD_ENTRY),
    "another authority": (lambda ca, digest: ca.bundle(digest, KEY, OTHER.issue(KEY)), "not from a trusted authority"),
    "someone else's certificate": (lambda ca, digest: ca.bundle(digest, new_key(), ca.issue(KEY)), "does not fit its own certificate"),
    "signed after expiry": (lambda ca, digest: ca.bundle(digest, KEY, ca.issue(KEY, at=YESTERDAY)), "was not valid at"),
    "unpublished certificate": (lambda ca, digest: ca.bundle(digest, KEY, ca.issue(KEY, published=False)), "no timestamp (SCT)"),
    "a server's certificate": (lambda ca, digest: ca.bundle(digest, KEY, ca.issue(KEY, usage=x509.OID_SERVER_AUTH)), "not for signing code"),
    "no certificate": (lambda ca, digest: ca.bundle(digest, KEY), "not with a certificate"),
    "garbage": (lambda ca, digest: good(ca, digest) | {"dsseEnvelope": [1]}, "it is not signed"),
}  # fmt: skip


def judged(registry, cluster, make, entry):
    image = registry.image("made")
    registry.attach("made", image, bundle := make(image["digest"]))
    return verdict(submit(release_of(classic(entry)), running(f"{registry.host}/made:v1"), cluster)), bundle


def sigstore_accepts(bundle, trust_root):
    from sigstore import errors, models, verify

    verifier = verify.Verifier(trusted_root=models.TrustedRoot.from_file(str(trust_root)))
    try:
        policy = verify.policy.Identity(identity=DEV["subject"], issuer=ISSUER)
        verifier.verify_dsse(models.Bundle.from_json(orjson.dumps(bundle)), policy)
    except (errors.Error, ValueError):
        return False
    return True


@pytest.mark.parametrize("make, text", BUNDLES.values(), ids=list(BUNDLES))
def test_bundles(registry, cosign, authority, cluster, make, text):
    found, bundle = judged(registry, cluster, lambda digest: make(authority, digest), {"keyless": DEV})
    assert found == "pass" if text == "pass" else found.startswith("fail") and text in found, found
    assert sigstore_accepts(bundle, cosign.trust_root) is (text == "pass")


def stating_another_root(ca, entry, digest):
    """Our own check goes by the signed checkpoint, and has no use for this field."""
    entry["inclusionProof"]["rootHash"] = b64(sha256(b""))
    return [entry]


@pytest.mark.parametrize("own_root", [False, True])
def test_the_library_judges_keyless_bundles(registry, authority, connect, cluster, own_root):
    own = {
        "roots": pem(authority.root),
        "rekor": {"pubkey": pem(authority.log)},
        "ctlog": {"pubkey": pem(authority.certificate_log)},
    }
    cluster, entry = (connect(trust_root=None), DEV | own) if own_root else (cluster, DEV)
    make = with_entry(stating_another_root)
    found, _ = judged(registry, cluster, lambda digest: make(authority, digest), {"keyless": entry})
    assert "the bundle breaks Sigstore's rules: invalid log entry" in found


@pytest.mark.parametrize("curve", [ec.SECP384R1, ec.SECP521R1])
def test_a_key_that_the_library_does_not_know(registry, authority, cluster, curve):
    key = ec.generate_private_key(curve())
    certificate = authority.issue(key)
    found, _ = judged(registry, cluster, lambda d: authority.bundle(d, key, certificate), {"keyless": DEV})
    assert found == "pass"


@pytest.mark.parametrize("part", ["tlogs", "ctlogs", "certificateAuthorities"])
def test_a_retired_part_of_the_root_vouches_for_nothing_new(
    registry, authority, cosign, connect, tmp_path, part
):
    root = orjson.loads(cosign.trust_root.read_bytes())
    (retired,) = root[part]
    retired.get("publicKey", retired)["validFor"]["end"] = "2021-01-01T00:00:00Z"
    (tmp_path / "root.json").write_bytes(orjson.dumps(root))
    cluster = connect(trust_root=tmp_path / "root.json")
    assert judged(registry, cluster, lambda d: good(authority, d), {"keyless": DEV})[0].startswith("fail")


def test_a_certificate_with_an_unknown_curve_is_a_failure_and_no_error(registry, authority, cluster):
    def make(digest):
        bundle = good(authority, digest)
        held = bundle["verificationMaterial"]["certificate"]
        p256, unknown = bytes.fromhex("2a8648ce3d030107"), bytes.fromhex("2a8648ce3d03017f")
        held["rawBytes"] = b64(base64.b64decode(held["rawBytes"]).replace(p256, unknown))
        return bundle

    assert judged(registry, cluster, make, {"keyless": DEV})[0].endswith("the signature is malformed")


def test_a_backdated_entry_does_not_revive_a_certificate(registry, authority, cluster):
    def make(digest):
        bundle = authority.bundle(digest, KEY, authority.issue(KEY, at=YESTERDAY))
        entries_of(bundle)[0]["integratedTime"] = str(int(YESTERDAY))
        return bundle

    assert BAD_ENTRY in judged(registry, cluster, make, {"keyless": DEV})[0]


@pytest.mark.parametrize(
    "size, index", [(size, index) for size in (1, 2, 5, 6, 7, 8) for index in {0, size // 2, size - 1}]
)
@pytest.mark.parametrize("damage, status", [("", "pass"), ("index", "fail"), ("path", "fail")])
def test_a_keys_inclusion_proof_with_no_promise(registry, authority, cluster, size, index, damage, status):
    def make(digest):
        bundle = authority.bundle(digest, KEY)
        (entry,) = entries_of(bundle)
        del entry["inclusionPromise"]
        proof = entry["inclusionProof"] = authority.proof(
            base64.b64decode(entry["canonicalizedBody"]), index, size
        )
        proof["logIndex"] = str(index + (damage == "index"))
        proof["hashes"] += [b64(sha256(b""))] * (damage == "path")
        return bundle

    assert judged(registry, cluster, make, {"keys": {"publicKeys": pem(KEY)}})[0][:4] == status


@pytest.mark.parametrize("stamped, status", [("signature", "pass"), ("something else", "fail"), ("", "fail")])
def test_a_timestamp_authority(registry, authority, cluster, tmp_path, stamped, status):
    clock_key = new_key()
    clock = authority.issue(clock_key, published=False, usage=x509.OID_TIME_STAMPING)
    (tmp_path / "clock.pem").write_text(pem(clock) + private_pem(clock_key))
    settings = "serial=serial\nsigner_cert=clock.pem\nsigner_key=clock.pem\nsigner_digest=sha256\ndigests=sha256\ndefault_policy=1.2.3"
    (tmp_path / "clock.cnf").write_text(f"[tsa]\ndefault_tsa=own\n[own]\n{settings}\n")

    def openssl(line, data):
        command = [shutil.which("openssl") or missing("openssl"), "ts", *line.split()]
        return subprocess.run(command, input=data, cwd=tmp_path, capture_output=True, check=True).stdout

    def make(digest):
        bundle = good(authority, digest)
        signature = base64.b64decode(bundle["dsseEnvelope"]["signatures"][0]["sig"])
        (tmp_path / "query").write_bytes(
            openssl("-query -sha256 -cert", signature if stamped == "signature" else b"x")
        )
        stamps = (
            [{"signedTimestamp": b64(openssl("-reply -config clock.cnf -queryfile query", b""))}]
            if stamped
            else []
        )
        bundle["verificationMaterial"] |= {
            "tlogEntries": [],
            "timestampVerificationData": {"rfc3161Timestamps": stamps},
        }
        return bundle

    entry = DEV | {"rekor": {"ignoreTlog": True}, "ctlog": {"tsaCertChain": pem(clock) + pem(authority.root)}}
    assert judged(registry, cluster, make, {"keyless": entry})[0][:4] == status
