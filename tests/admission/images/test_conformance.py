"""sigstore-conformance's bundles, each attached to an image whose digest is that of its artifact."""

import hashlib

import pytest

from admission.base.errors import Invalid
from tests.admission.images.support import classic, running, submit, verdict
from tests.support.engine import release_of
from tests.support.shared import shared

FOLDER = shared("conformance", "sigstore")
CASES = sorted(case for case in FOLDER.iterdir() if case.is_dir())
BEACON = "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main"
REFUSALS = ("is not verified: ", "this is no Sigstore trust root", "the public key is damaged")


def test_all_are_there():
    assert len(CASES) == 70


@pytest.mark.parametrize("library", ["with the library", "alone"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(registry, connect, monkeypatch, case, library):
    """Signatures by key and in the tag form get only our own checks, so those must be right alone."""
    if library == "alone":
        monkeypatch.setattr("admission.images.sigstore_library.check_bundle", lambda *_: None)
    files = {file.name: file.read_bytes() for file in case.iterdir()}
    digest = "sha256:" + hashlib.sha256(files.get("artifact", (FOLDER / "a.txt").read_bytes())).hexdigest()
    name = case.name.lower()
    registry.attach(name, {"digest": digest}, files["bundle.sigstore.json"])
    identity = {
        "subject": files.get("identity", BEACON.encode()).decode().strip(),
        "issuer": files.get("issuer", b"https://token.actions.githubusercontent.com").decode().strip(),
    }
    entry = (
        {"keys": {"publicKeys": files["key.pub"].decode()}} if "key.pub" in files else {"keyless": identity}
    )
    cluster = connect(trust_root=case / "trusted_root.json" if "trusted_root.json" in files else None)
    try:
        release = release_of(classic(entry, type="SigstoreBundle"))
        found = verdict(submit(release, running(f"{registry.host}/{name}@{digest}"), cluster))
    except Invalid as invalid:
        found = str(invalid)
    if case.name.endswith("_fail"):
        assert any(refusal in found for refusal in REFUSALS), found
    else:
        assert found == "pass"
