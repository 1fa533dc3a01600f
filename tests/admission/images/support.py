"""A real registry, the real cosign, and short ways to write image policies."""

import hashlib
import secrets

import httpx
import orjson

from admission.engine.decide import admit
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Origin
from devtools.environment import clean_environment
from devtools.programs import NO_NETWORK
from tests.admission.images.authority import new_key, pem, private_pem
from tests.admission.images.isolated import run_with_one_port
from tests.support.engine import pod

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
SCAN = "https://example.com/scan"
FORMS = {
    "bundle": "--signing-config signing.json --trusted-root root.json",
    "tag": "--use-signing-config=false --new-bundle-format=false --tlog-upload=false",
}


class Registry:
    def __init__(self, port):
        self.port, self.host = port, f"127.0.0.1:{port}"
        self.http = httpx.Client(base_url=f"http://{self.host}/v2/", timeout=60, trust_env=False)

    def blob(self, name, content, media_type):
        digest = "sha256:" + hashlib.sha256(content).hexdigest()
        self.http.post(f"{name}/blobs/uploads/?digest={digest}", content=content).raise_for_status()
        return {"mediaType": media_type, "digest": digest, "size": len(content)}

    def put(self, name, tag, manifest):
        content = orjson.dumps({"schemaVersion": 2} | manifest)
        digest = "sha256:" + hashlib.sha256(content).hexdigest()
        headers = {"Content-Type": manifest["mediaType"]}
        self.http.put(
            f"{name}/manifests/{tag or digest}", content=content, headers=headers
        ).raise_for_status()
        return {"mediaType": manifest["mediaType"], "digest": digest, "size": len(content)}

    def get(self, name, tag):
        return self.http.get(f"{name}/manifests/{tag}").raise_for_status().json()

    def image(self, name, tag="v1", user="1000"):
        """The descriptor of a new image."""
        config = orjson.dumps({"os": "linux", "author": secrets.token_hex(), "config": {"User": user}})
        described = self.blob(name, config, "application/vnd.oci.image.config.v1+json")
        return self.put(name, tag, {"mediaType": MANIFEST, "config": described, "layers": []})

    def attach(self, name, subject, bundle):
        """The bundle is an object, or the bytes of one."""
        kind = "application/vnd.dev.sigstore.bundle.v0.3+json"
        manifest = {
            "mediaType": MANIFEST,
            "artifactType": kind,
            "config": self.blob(name, b"{}", "application/vnd.oci.empty.v1+json"),
            "layers": [self.blob(name, bundle if type(bundle) is bytes else orjson.dumps(bundle), kind)],
            "subject": subject,
        }
        listed = self.put(name, "", manifest) | {"artifactType": kind}
        self.put(name, tag_of(subject), {"mediaType": INDEX, "manifests": [listed]})


def tag_of(image, suffix=""):
    return image["digest"].replace(":", "-") + suffix


class Cosign:
    """Every call has a local trust root and signing config, and can reach the registry and nothing else."""

    def __init__(self, program, registry, folder, authority):
        self.program, self.registry, self.folder = program, registry, folder
        self.keys = {}
        for name, holder in (
            ("ca", authority.root),
            ("ct", authority.certificate_log),
            ("log", authority.log),
        ):
            (folder / f"{name}.pem").write_text(pem(holder))
        where = "url=http://127.0.0.1:1,start-time=2020-01-01T00:00:00Z"
        parts = f"--fulcio {where},certificate-chain=ca.pem --ctfe {where},public-key=ct.pem --rekor {where},public-key=log.pem"
        self.run(f"trusted-root create {parts} --out root.json")
        self.run("signing-config create --out signing.json")
        self.trust_root = folder / "root.json"

    def run(self, line, check=True, **variables):
        environment = clean_environment(HOME=str(self.folder), COSIGN_PASSWORD="", **variables)
        command = [self.program, *line.split()]
        done = run_with_one_port(NO_NETWORK, self.registry.port, command, cwd=self.folder, env=environment)
        assert not (check and done.returncode), done.stdout
        return done

    def key(self, name, make=new_key):
        if name not in self.keys:
            self.keys[name] = make()
            (self.folder / f"{name}.pem").write_text(private_pem(self.keys[name]))
            self.run(f"import-key-pair --key {name}.pem -o {name}")
        return self.keys[name]

    def public(self, name):
        return pem(self.key(name))

    def sign(self, name, image, form, key="alice", flags="", verb="sign", **variables):
        self.key(key)
        target = f"{self.registry.host}/{name}@{image['digest']}"
        self.run(f"{verb} -y --key {key}.key {FORMS[form]} {flags} {target}", **variables)

    def attest(self, name, image, form, predicate, key="alice", kind=SCAN):
        (self.folder / "predicate.json").write_bytes(orjson.dumps(predicate))
        self.sign(name, image, form, key, f"--type {kind} --predicate predicate.json", "attest")


def by_key(key, **fields):
    return {"keys": {"publicKeys": key, "rekor": {"ignoreTlog": True}}, **fields}


def all_of(*entries, **fields):
    return [{"entries": list(entries), **fields}]


def classic(*entries, name="signed", namespace="", spec=None, rule=None, **fields):
    """A policy that these attestors must all have signed for."""
    verification = {"imageReferences": ["127.0.0.1:*"], "failureAction": "Enforce"}
    verification |= {"attestors": all_of(*entries)} if entries else {}
    match = {"any": [{"resources": {"kinds": ["Pod"]}}]}
    written = {"name": "verify", "match": match, "verifyImages": [verification | fields], **(rule or {})}
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "Policy" if namespace else "ClusterPolicy",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "spec": {"rules": [written], **(spec or {})},
    }


SIGNED = "images.containers.map(image, verifyImageSignatures(image, [attestors.first])).all(n, n > 0)"


def cel_key(key, **fields):
    return {"key": {"data": key}, "ctlog": {"insecureIgnoreTlog": True}, **fields}


def cel(cosign, *expressions, name="signed", namespace="", **spec):
    pods = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["pods"],
    }
    return {
        "apiVersion": "policies.kyverno.io/v1",
        "kind": f"{'Namespaced' if namespace else ''}ImageValidatingPolicy",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "spec": {
            "matchConstraints": {"resourceRules": [pods]},
            "matchImageReferences": [{"glob": "127.0.0.1:*"}],
            "attestors": [{"name": "first", "cosign": cosign}] if cosign else [],
            "validations": [{"expression": one, "message": "refused"} for one in expressions or [SIGNED]],
            **spec,
        },
    }


def running(*images, name="web", **spec):
    containers = [{"name": f"c{index}", "image": image} for index, image in enumerate(images)]
    return pod(name, spec={"containers": containers, **spec})


def request_for(manifest, **request):
    return manifest_review(manifest, origin=Origin.APISERVER, **request)


def verdict(decision):
    """`pass`, or the status and the message of the first denial."""
    if decision.allowed:
        return "pass"
    return f"{decision.denials[0].status}: {decision.denials[0].outcome.message}"


def submit(release, manifest, cluster, **request):
    """The last decision of both phases."""
    return admit(release, request_for(manifest, **request), cluster)[-1]


def images_in(decision):
    return [container["image"] for container in decision.object["spec"]["containers"]]
