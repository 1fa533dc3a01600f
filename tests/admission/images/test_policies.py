"""Both kinds of policy, on images that the real cosign signed with keys."""

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from admission.cluster.recorded import RecordedCluster, record_facts
from admission.engine.decide import admit, decide
from admission.kube.review import Phase
from admission.offline.file_cluster import FileCluster
from admission.rule import Mode
from tests.admission.images.authority import new_key, pem
from tests.admission.images.support import (
    FORMS,
    SCAN,
    SIGNED,
    all_of,
    by_key,
    cel,
    cel_key,
    classic,
    images_in,
    request_for,
    running,
    submit,
    verdict,
)
from tests.support.engine import release_of, validate

STRANGER = pem(new_key())
KINDS = {
    "ClusterPolicy": lambda key, **options: classic(by_key(key), **options),
    "ImageValidatingPolicy": lambda key, **options: cel(cel_key(key), **options),
}
each_form = pytest.mark.parametrize("form", FORMS)
each_kind = pytest.mark.parametrize("policy", KINDS.values(), ids=list(KINDS))


@each_form
@each_kind
@pytest.mark.parametrize("namespace", ["", "shop"])
def test_a_signed_image_is_admitted_and_pinned(shop, cluster, policy, form, namespace):
    release = release_of(policy(shop.key, namespace=namespace))
    decision = submit(release, running(shop.image(f"{form}:signed"), "other.example/app"), cluster)
    assert (verdict(decision), decision.review.phase) == ("pass", Phase.VALIDATE)
    assert images_in(decision) == [shop.pinned(f"{form}:signed"), "other.example/app"]


REFUSED = {  # name: (tag, whether the policy has the signer's key, cause)
    "unsigned": ("unsigned", True, "it is not signed"),
    "wrong key": ("signed", False, "it is signed, but not with this key"),
    "copied signature": ("copied", True, "the signature is for another image"),
    "no such tag": ("absent", True, "is not in its registry"),
}


@each_form
@each_kind
@pytest.mark.parametrize("tag, right_key, cause", REFUSED.values(), ids=list(REFUSED))
def test_refusals(shop, cluster, policy, form, tag, right_key, cause):
    release = release_of(policy(shop.key if right_key else STRANGER))
    found = verdict(submit(release, running(shop.image(f"{form}:{tag}")), cluster))
    assert found.startswith("fail: ")
    assert cause in found


def test_a_refusal_names_the_place_and_the_image(shop, cluster):
    manifest = running(shop.image("tag:signed"), shop.image("tag:unsigned"))
    assert verdict(submit(release_of(classic(by_key(shop.key))), manifest, cluster)) == (
        f"fail: spec.containers[1].image: the image {shop.image('tag:unsigned')} is not verified: it is not signed"
    )


@each_kind
@pytest.mark.parametrize("tag, status", [("signed", "pass"), ("unsigned", "fail")])
@pytest.mark.parametrize("group", ["initContainers", "ephemeralContainers", "template"])
def test_every_container_is_verified(shop, cluster, policy, group, tag, status):
    added, request = [{"name": "extra", "image": shop.image(f"tag:{tag}")}], {}
    manifest = running("other.example/app", **{group: added})
    if group == "template":
        manifest |= {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "spec": {"template": {"spec": {"containers": added}}},
        }
    elif group == "ephemeralContainers":
        request = {"operation": "UPDATE", "old": running("other.example/app"), "subResource": group.lower()}
    decision = submit(release_of(policy(shop.key)), manifest, cluster, **request)
    assert verdict(decision)[:4] == status
    assert (shop.pinned("tag:signed") in str(decision.object)) is (status == "pass")


@each_kind
@pytest.mark.parametrize("swapped, cause", [("unsigned", "not signed"), ("signed", "has no digest")])
def test_a_later_hooks_image_is_caught(shop, cluster, policy, swapped, cause):
    manifest = running(shop.image(f"tag:{swapped}"))
    claim = f'{{"{shop.image(f"tag:{swapped}")}": "pass"}}'
    manifest["metadata"]["annotations"] = {"kyverno.io/verify-images": claim}
    assert cause in verdict(
        decide(release_of(policy(shop.key)), request_for(manifest, phase=Phase.VALIDATE), cluster)
    )


@each_kind
def test_the_digest_counts_and_not_the_tag_beside_it(shop, cluster, policy):
    image = f"{shop.image('tag:signed')}@{shop.digests['tag:unsigned']}"
    assert "not signed" in verdict(submit(release_of(policy(shop.key)), running(image), cluster))


@each_kind
def test_it_verifies_what_the_mutators_leave(shop, cluster, policy):
    patch = {"spec": {"containers": [{"name": "c0", "image": shop.image("tag:signed")}]}}
    mutator = classic(name="z-last", rule={"verifyImages": None, "mutate": {"patchStrategicMerge": patch}})
    decision = submit(release_of(policy(shop.key), mutator), running(shop.image("tag:unsigned")), cluster)
    assert (verdict(decision), images_in(decision)) == ("pass", [shop.pinned("tag:signed")])


@each_kind
@pytest.mark.parametrize("mode", [Mode.AUDIT, Mode.WARN])
@pytest.mark.parametrize("tag, status", [("signed", "pass"), ("unsigned", "fail")])
def test_audit_and_warn_change_nothing(shop, cluster, policy, mode, tag, status):
    manifest = running(shop.image(f"tag:{tag}"))
    decisions = admit(release_of(policy(shop.key), mode=mode), request_for(manifest), cluster)
    assert [(d.allowed, d.patch, [r.status for r in d.results]) for d in decisions] == [
        (True, [], [status])
    ] * 2


@each_kind
def test_an_update_does_not_repin_what_runs(shop, cluster, policy):
    manifest = running(shop.image("tag:signed"))
    decision = submit(release_of(policy(shop.key)), manifest, cluster, operation="UPDATE", old=manifest)
    assert (verdict(decision), decision.object) == ("pass", manifest)


@each_kind
@pytest.mark.parametrize("tag", ["signed", "unsigned"])
def test_a_replay_needs_no_registry(shop, cluster, policy, tag):
    release = release_of(policy(shop.key))
    for then in admit(
        release, request_for(running(shop.image(f"tag:{tag}"), shop.image("bundle:signed"))), cluster
    ):
        now = decide(release, then.review, RecordedCluster(record_facts(then.facts)))
        assert (verdict(now), now.patch) == (verdict(then), then.patch)


@each_kind
def test_signing_after_a_refusal_counts_at_once(registry, cosign, authority, cluster, policy):
    image, key = registry.image("late"), new_key()
    release, manifest = release_of(policy(pem(key))), running(f"{registry.host}/late:v1")
    assert "not signed" in verdict(submit(release, manifest, cluster))
    registry.attach("late", image, authority.bundle(image["digest"], key))
    assert verdict(submit(release, manifest, cluster)) == "pass"


def scanned(key, *conditions, spelling="type", **fields):
    attestation = {
        spelling: SCAN,
        "attestors": all_of(by_key(key)),
        "conditions": [{"all": list(conditions)}],
    }
    return classic(attestations=[attestation | fields])


def at_most(limit, key="{{ critical }}"):
    return {"key": key, "operator": "LessThanOrEquals", "value": limit}


def denying(key, limit):
    policy = scanned(key, name="scan")
    deny = {"conditions": [{"key": "{{ scan.critical }}", "operator": "GreaterThan", "value": limit}]}
    policy["spec"]["rules"][0]["verifyImages"][0]["validate"] = {"message": "too many", "deny": deny}
    return policy


def cel_scanned(key, *expressions):
    return cel(cel_key(key), *expressions, attestations=[{"name": "scan", "intoto": {"type": SCAN}}])


ATTESTED = (
    "images.containers.all(i, verifyAttestationSignatures(i, attestations.scan, [attestors.first]) == 1)"
)
PAYLOAD = "images.containers.all(i, extractPayload(i, attestations.scan).%s)"
KEYS = {"name": "keys", "configMap": {"name": "keys", "namespace": "shop"}}
CASES = {  # name: (policy for the signer's key, tag, the verdict's start, text in it)
    "one of two": (lambda k: classic(attestors=all_of(by_key(STRANGER), by_key(k), count=1)), "signed", "pass", ""),
    "both of two": (lambda k: classic(by_key(STRANGER), by_key(k)), "signed", "fail", "1 of the 2 attestors needed"),
    "two keys in one entry": (lambda k: classic(by_key(STRANGER + k)), "signed", "fail", "1 of the 2"),
    "either key in one entry": (lambda k: classic(attestors=all_of(by_key(STRANGER + k), count=1)), "signed", "pass", ""),
    "nested": (lambda k: classic({"attestor": all_of(by_key(STRANGER), by_key(k), count=1)[0]}), "signed", "pass", ""),
    "folded key": (lambda k: classic(by_key(" ".join(k.split("\n")))), "signed", "pass", ""),
    "key from context": (lambda k: classic(by_key("{{ keys.data.alice }}"), rule={"context": [KEYS]}), "signed", "pass", ""),
    "empty key from context": (lambda k: classic(by_key("{{ keys.data.none }}"), rule={"context": [KEYS]}), "signed", "error", "needs one of"),
    "annotation": (lambda k: classic(by_key(k, annotations={"env": "prod"})), "signed", "pass", ""),
    "other annotation": (lambda k: classic(by_key(k, annotations={"env": "dev"})), "signed", "fail", "lacks the annotation env=dev"),
    "the log is asked for by default": (lambda k: classic({"keys": {"publicKeys": k}}), "signed", "fail", "no proof of being in a transparency log"),
    "old spelling": (lambda k: classic(imageReferences=None, image="127.0.0.1:*", key=STRANGER), "signed", "fail", "not with this key"),
    "skipped": (lambda k: classic(by_key(k), skipImageReferences=["*:unsigned"]), "unsigned", "pass", ""),
    "not required still verifies": (lambda k: classic(by_key(k), required=False), "unsigned", "fail", "not signed"),
    "digest demanded": (lambda k: classic(by_key(k), mutateDigest=False), "signed", "fail", "has no digest"),
    "tag tolerated": (lambda k: classic(by_key(k), mutateDigest=False, verifyDigest=False), "signed", "pass", ""),
    "only pins": (lambda k: classic(required=False), "unsigned", "pass", ""),
    "required of nobody": (lambda k: classic(), "signed", "fail", "not verified by any rule"),
    "attested": (lambda k: scanned(k, at_most(2)), "signed", "pass", ""),
    "predicateType": (lambda k: scanned(k, at_most(2), spelling="predicateType"), "signed", "pass", ""),
    "condition": (lambda k: scanned(k, at_most(1)), "signed", "fail", "2 LessThanOrEquals 1 is false"),
    "condition on the image": (lambda k: scanned(k, at_most(9, "{{ length(image.tag) }}")), "signed", "pass", ""),
    "missing field": (lambda k: scanned(k, at_most(1, "{{ high }}")), "signed", "fail", "a field is missing"),
    "other type": (lambda k: scanned(k, type="https://example.com/sbom"), "signed", "fail", "no attestation of the type"),
    "attested by another": (lambda k: scanned(STRANGER), "signed", "fail", "not with this key"),
    "copied attestation": (scanned, "copied", "fail", "for another image"),
    "deny": (lambda k: denying(k, 1), "signed", "fail", "too many"),
    "no deny": (lambda k: denying(k, 2), "signed", "pass", ""),
    "cel attested": (lambda k: cel_scanned(k, ATTESTED, PAYLOAD % "critical == 2", PAYLOAD % "predicate.critical == 2"), "signed", "pass", ""),
    "cel payload": (lambda k: cel_scanned(k, ATTESTED, PAYLOAD % "critical == 0"), "signed", "fail", "refused"),
    "cel unverified payload": (lambda k: cel_scanned(k, PAYLOAD % "critical == 2"), "signed", "error", "has not been verified"),
    "cel copied attestation": (lambda k: cel_scanned(k, ATTESTED), "copied", "fail", "for another image"),
    "cel key expression": (lambda k: cel(cel_key(k) | {"key": {"expression": "resource.Get('v1', 'configmaps', 'shop', 'keys').data.alice"}}), "signed", "pass", ""),
    "cel variable": (lambda k: cel(cel_key(k), "variables.ok", variables=[{"name": "ok", "expression": SIGNED}]), "signed", "pass", ""),
    "cel image data": (lambda k: cel(None, "images.containers.all(i, getImageData(i).config.config.User == '1000')"), "unsigned", "pass", ""),
    "cel braces": (lambda k: cel(cel_key(k), matchImageReferences=[{"glob": "*/{tag,bundle}:[t-v]n*"}]), "unsigned", "fail", "not signed"),
    "cel other glob": (lambda k: cel(cel_key(k), matchImageReferences=[{"glob": "*:signed"}]), "unsigned", "pass", ""),
    "cel pinning keeps the match": (lambda k: cel(cel_key(k), matchImageReferences=[{"expression": "ref.endsWith(':unsigned')"}]), "unsigned", "fail", "not signed"),
    "cel digest demanded": (lambda k: cel(cel_key(k), validationConfigurations={"mutateDigest": False}), "signed", "fail", "has no digest"),
    "cel required": (lambda k: cel(cel_key(k), "true"), "unsigned", "fail", "not verified by any attestor"),
    "cel not required": (lambda k: cel(cel_key(k), "true", validationConfigurations={"required": False}), "unsigned", "pass", ""),
}  # fmt: skip


@each_form
@pytest.mark.parametrize("policy, tag, status, text", CASES.values(), ids=list(CASES))
def test_options(shop, cluster, form, policy, tag, status, text):
    data = {"alice": shop.key, "none": ""}
    keys = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "keys", "namespace": "shop"},
        "data": data,
    }
    manifest = running(shop.image(f"{form}:{tag}"))
    found = verdict(submit(release_of(policy(shop.key)), manifest, FileCluster([keys], behind=cluster)))
    assert found.startswith(status), found
    assert text in found


@pytest.mark.parametrize(
    "catch_all",
    [classic(name="a-first"), cel(None, "true", name="a-first", validationConfigurations={"required": True})],
)
@pytest.mark.parametrize(
    "image, tenant, status", [("tag", "", "pass"), ("bundle", "", "fail"), ("tag", "shop", "fail")]
)
def test_required_counts_on_other_policies_but_not_a_tenants(shop, cluster, catch_all, image, tenant, status):
    verifier = classic(by_key(shop.key), imageReferences=["*/tag:*"], namespace=tenant)
    assert (
        verdict(submit(release_of(catch_all, verifier), running(shop.image(f"{image}:signed")), cluster))[:4]
        == status
    )


@each_form
def test_signatures_in_another_repository(registry, cosign, cluster, form):
    name, vault = f"apart-{form}", f"{registry.host}/vault"
    cosign.sign(name, registry.image(name), form, COSIGN_REPOSITORY=vault)
    key, manifest = cosign.public("alice"), running(f"{registry.host}/{name}:v1")
    policies = (
        classic(by_key(key)),
        classic(by_key(key), repository=vault),
        cel(cel_key(key, source={"repository": vault})),
    )
    assert [verdict(submit(release_of(one), manifest, cluster))[:4] for one in policies] == [
        "fail",
        "pass",
        "pass",
    ]


def test_every_attestation_must_pass_and_none_is_a_signature(registry, cosign, cluster):
    image, key = registry.image("scans"), cosign.public("alice")
    for form, critical in (("tag", 0), ("bundle", 3)):
        cosign.attest("scans", image, form, {"critical": critical}, kind="custom")
    custom = {"type": "https://cosign.sigstore.dev/attestation/v1"}
    policies = [scanned(key, at_most(limit, "{{ Data.critical }}"), **custom) for limit in (3, 0)]
    policies += classic(by_key(key)), classic(by_key(key), type="SigstoreBundle")
    found = [
        verdict(submit(release_of(one), running(f"{registry.host}/scans:v1"), cluster))[:4]
        for one in policies
    ]
    assert found == ["pass", "fail", "fail", "pass"]


@pytest.mark.parametrize("tags, status", [(["signed"], "pass"), (["unsigned", "signed"], "fail")])
@pytest.mark.parametrize("family", ["classic", "cel"])
def test_extractors_find_images_in_other_kinds(shop, cluster, family, tags, status):
    steps = [{"name": "same", "run": shop.image(f"tag:{tag}")} for tag in tags]
    task = {
        "apiVersion": "ci.example/v1",
        "kind": "Task",
        "metadata": {"name": "t"},
        "spec": {"steps": steps},
    }
    extractors = {"Task": [{"path": "/spec/steps/*", "value": "run", "key": "name"}]}
    policy = {
        "classic": classic(
            by_key(shop.key),
            rule={"match": {"resources": {"kinds": ["Task"]}}, "imageExtractors": extractors},
        ),
        "cel": cel(
            cel_key(shop.key),
            SIGNED.replace("containers", "steps"),
            matchConstraints={"resourceRules": [{"resources": ["tasks"]}]},
            images=[{"name": "steps", "expression": "object.spec.steps.map(s, s.run)"}],
        ),
    }[family]
    decision = submit(release_of(policy), task, cluster)
    assert verdict(decision)[:4] == status
    assert (decision.object["spec"]["steps"][0]["run"] == shop.pinned("tag:signed")) is (status == "pass")


@each_kind
def test_a_scan_passes_a_signed_tag(shop, cluster, policy):
    assert (
        verdict(validate(release_of(policy(shop.key)), running(shop.image("tag:signed")), cluster)) == "pass"
    )


KEY_TYPES = {
    "rsa": lambda: rsa.generate_private_key(65537, 2048),
    "p384": lambda: ec.generate_private_key(ec.SECP384R1()),
}


@each_form
@pytest.mark.parametrize("kind", KEY_TYPES)
def test_other_kinds_of_key(registry, cosign, cluster, form, kind):
    key = pem(cosign.key(kind, KEY_TYPES[kind]))
    cosign.sign(kind, registry.image(kind, form), form, key=kind)
    assert (
        verdict(submit(release_of(classic(by_key(key))), running(f"{registry.host}/{kind}:{form}"), cluster))
        == "pass"
    )
