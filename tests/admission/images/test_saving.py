"""What is found before any image is, and so needs no registry."""

import pytest

from admission.base.errors import Invalid
from admission.cluster.connection import Connection
from admission.cluster.no_cluster import NoCluster
from admission.images.queries import ImageData, RegistryAccess, ResolveImage
from admission.releases.requirements import lacking
from tests.admission.images.authority import new_key, pem, private_pem
from tests.admission.images.support import all_of, by_key, cel, cel_key, classic, running, submit, verdict
from tests.support.engine import release_of

KEY = pem(new_key())
DIGEST = "sha256:" + "a" * 64
RESHAPED = {"imageExtractors": {"Pod": [{"path": "/spec/a", "jmesPath": "trim_prefix(@, 'x')"}]}}

MISTAKES = {  # name: (policy, the end of the place, the cause's start)
    "Notary": (classic(by_key(KEY), type="Notary"), "verifyImages[0].type", "notary signatures are not supported"),
    "key service": (classic({"keys": {"kms": "gcpkms://projects/p"}}), "keys.kms", "keys in a cloud key service"),
    "key service as a key": (classic(by_key("awskms:///alias/a")), "keys.publicKeys", "keys in a cloud key service"),
    "a file": (classic(by_key("/etc/cosign.pub")), "keys.publicKeys", "this is no public key in PEM form"),
    "cut key": (classic(by_key(KEY[:40] + KEY[60:])), "keys.publicKeys", "the public key is damaged"),
    "private key": (classic(by_key(private_pem(new_key()))), "keys.publicKeys", "this is a private key"),
    "two kinds": (classic(by_key(KEY, keyless={"subject": "a"})), "entries[0]", "keys and keyless cannot be used together"),
    "count": (classic(attestors=all_of(by_key(KEY), count=2)), "attestors[0]", "the count is 2, of only 1"),
    "regex": (classic({"keyless": {"subjectRegExp": "("}}), "keyless.subjectRegExp", "the regular expression '(' is invalid"),
    "no image": (classic(by_key(KEY), imageReferences=[]), "verifyImages[0]", "this names no image"),
    "no type": (classic(attestations=[{}]), "attestations[0]", "this needs a type"),
    "misspelt": (classic({"keys": {"publicKey": KEY}}), "keys.publicKey", "there is no field 'publicKey'"),
    "cannot pin": (classic(by_key(KEY), rule=RESHAPED), "imageExtractors", "an image that a jmesPath finds"),
    "cel Notary": (cel(None, "true", attestors=[{"name": "n", "notary": {}}]), "attestors[0]", "notary signatures are not supported"),
    "cel key service": (cel({"key": {"kms": "hashivault://a"}}), "key.kms", "keys in a cloud key service"),
    "cel referrer": (cel(cel_key(KEY), attestations=[{"name": "a", "referrer": {"type": "t"}}]), "attestations[0]", "only Notary signs"),
    "cel TUF": (cel(cel_key(KEY, tuf={"root": {"path": "/root.json"}})), "cosign.tuf", "a TUF repository is not read"),
    "cel nobody": (cel({"keyless": {"identities": [{}]}}), "identities[0]", "this names nobody"),
    "cel glob": (cel(cel_key(KEY), matchImageReferences=[{"glob": "{a,b"}]), "[0].glob", "this is not a valid glob"),
    "cel attestor": (cel(cel_key(KEY), "verifyImageSignatures('a', [attestors.frist]) > 0"), "[0].expression", ""),
}  # fmt: skip


@pytest.mark.parametrize("policy, place, cause", MISTAKES.values(), ids=list(MISTAKES))
def test_mistakes(policy, place, cause):
    with pytest.raises(Invalid) as caught:
        release_of(policy)
    (error,) = caught.value.errors
    assert f"{place}: {cause}" in str(error)


@pytest.mark.parametrize(
    "policy, cause",
    [
        (classic(attestations=[{"type": "t"}]), "anyone who can get a certificate passes this"),
        (classic(by_key(KEY), imageRegistryCredentials={"providers": ["amazon"]}), "a policy cannot choose a cloud's login"),
        (cel(cel_key(KEY), credentials={"providers": ["google"]}), "a policy cannot choose a cloud's login"),
    ],
)  # fmt: skip
def test_warnings(policy, cause):
    assert [warning.cause for warning in release_of(policy).warnings] == [cause]


@pytest.mark.parametrize(
    "pattern, lacks",
    [("ghcr.io/shop/*", []), ("*", []), ("registry.example:5000/*", [("registry.example:5000",)])],
)
def test_a_registry_that_is_not_allowed_is_found_on_publishing(pattern, lacks):
    release = release_of(classic(by_key(KEY), imageReferences=[pattern]))
    assert [lack.hosts for lack in lacking(release, Connection())] == lacks


COVERED = {  # name: (pattern, skipped pattern, image, whether it is verified)
    "short name": ("docker.io/nginx:*", "", "nginx", True),
    "official path": ("docker.io/library/*", "", "nginx:1", True),
    "another name of the hub": ("docker.io/shop/*", "", "index.docker.io/shop/web", True),
    "capitals": ("registry.example/*", "", "Registry.Example/web", True),
    "the usual port": ("registry.example/*", "", "registry.example:443/web", True),
    "a digest in place of the tag": ("registry.example/web:*", "", f"registry.example/web@{DIGEST}", True),
    "a skipped tag beside a digest": ("*", "*:dev", f"registry.example/web:dev@{DIGEST}", True),
    "a skipped tag": ("*", "*:dev", "registry.example/web:dev", False),
    "another repository": ("registry.example/web:*", "", "registry.example/web2:1", False),
}


@pytest.mark.parametrize("pattern, skipped, image, covered", COVERED.values(), ids=list(COVERED))
def test_no_spelling_escapes_a_pattern(pattern, skipped, image, covered):
    release = release_of(classic(by_key(KEY), imageReferences=[pattern], skipImageReferences=[skipped]))
    found = verdict(submit(release, running(image), NoCluster()))
    assert found == ("error: registries are not read; give --registry" if covered else "pass")


def test_too_many_images_are_refused():
    manifest = running(*(f"127.0.0.1:1/app:{n}" for n in range(101)))
    found = verdict(submit(release_of(classic(by_key(KEY))), manifest, NoCluster()))
    assert found == "fail: there are more images to verify than the limit of 100"


@pytest.mark.parametrize(
    "query, stays",
    [
        (ImageData("nginx", RegistryAccess("shop", ("pull", "shop/other"))), True),
        (ImageData("nginx"), False),
        (ResolveImage("registry.shop.svc:5000/app", RegistryAccess("shop")), True),
        (ResolveImage("registry.bank.svc:5000/app", RegistryAccess("shop")), False),
    ],
)
def test_a_tenant_stays_in_its_namespace(query, stays):
    assert query.stays_in("shop") is stays
