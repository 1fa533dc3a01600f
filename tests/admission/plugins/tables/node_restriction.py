import base64

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding

from admission.values import with_value
from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.world import APP, MIRROR, World, claim, thing, updating
from tests.support.engine import pod

KUBELET = {"username": "system:node:a", "groups": ["system:nodes"]}
NODE = thing("v1", "Node", "a", {"uid": "node-uid"})
OWNER = {"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "node-uid", "controller": True}
OWN, OTHER = pod(spec={"nodeName": "a"}, uid="pod-uid"), pod(spec={"nodeName": "b"}, uid="pod-uid")
BOUND = {"apiVersion": "v1", "kind": "Pod", "name": "web", "uid": "pod-uid"}
TAINTS = [{"key": "dedicated", "effect": "NoSchedule"}]
OWNERS, NODE_NAME, AUDIENCES = "metadata.ownerReferences", "spec.nodeName", "spec.audiences"
SERVING, CLIENT = "kubernetes.io/kubelet-serving", "kubernetes.io/kube-apiserver-client-kubelet"


def row(obj, *refused, world=(NODE,), grants=(), user=KUBELET, **request):
    cluster = World(*world, grants=grants)
    return Example(obj, refused=list(refused), request={"userInfo": user, **request}, cluster=cluster)


def static(owners=(OWNER,), annotations=MIRROR, **spec):
    return pod(spec={"nodeName": "a", **spec}, annotations=annotations, ownerReferences=list(owners))


def volume(**source):
    return static(volumes=[{"name": "v", **source}])


def changed(old, path, value, *refused, subresource=""):
    return row(with_value(old, path, value), *refused, **updating(old, subresource))


def labelled(key, allowed):
    return row(
        with_value(NODE, ("metadata", "labels"), {key: "x"}), *[] if allowed else [f"metadata.labels[{key}]"]
    )


def token(audiences, *refused, bound=BOUND, volumes=(), world=(), grants=(), on=OWN):
    request = manifest(
        "authentication.k8s.io/v1", "TokenRequest", {"audiences": audiences, "boundObjectRef": bound}
    )
    return row(
        request,
        *refused,
        world=(with_value(on, ("spec", "volumes"), list(volumes)), *world),
        grants=grants,
        resource={"group": "", "version": "v1", "resource": "serviceaccounts"},
        subResource="token",
    )


def projecting(**token):
    return [{"name": "v", "projected": {"sources": [{"serviceAccountToken": token}]}}]


def driver(name):
    return thing("storage.k8s.io/v1", "CSIDriver", name, spec={"tokenRequests": [{"audience": "vault"}]})


def behind_claim(name, source, driver_name):
    disk = thing("v1", "PersistentVolume", "disk", spec=source)
    return claim(spec={"volumeName": "disk"}, name=name), disk, driver(driver_name)


def signing_request(common_name, signer=CLIENT):
    subject = x509.Name.from_rfc4514_string(f"CN={common_name},O=system:nodes")
    signed = x509.CertificateSigningRequestBuilder(subject).sign(ed25519.Ed25519PrivateKey.generate(), None)
    request = base64.b64encode(signed.public_bytes(Encoding.PEM)).decode()
    spec = {"request": request, "signerName": signer, "usages": ["client auth"]}
    return thing("certificates.k8s.io/v1", "CertificateSigningRequest", "csr", spec=spec)


def lease(name, namespace="kube-node-lease"):
    return manifest("coordination.k8s.io/v1", "Lease", name=name, namespace=namespace)


def resource_slice(node):
    pool = {"name": "p", "resourceSliceCount": 1}
    spec = {"nodeName": node, "driver": "gpu.example.com", "pool": pool}
    return thing("resource.k8s.io/v1", "ResourceSlice", f"slice-{node}", spec=spec)


CSI = {"csi": {"driver": "d"}}
GRANT = {"verb": "request-serviceaccounts-token-audience", "version": "v1", "resource": "vault", "namespace": "shop", "name": "web"}  # fmt: skip

EXAMPLES = {
    "not in the group": row(OTHER, user={"username": "system:node:a"}),
    "not so named": row(OTHER, user=KUBELET | {"username": "kubelet"}),
    "no node name": row(OWN, "", user=KUBELET | {"username": "system:node:"}),
    "another resource": row(manifest("v1", "ConfigMap")),
    "mirror pod": row(static()),
    "not a mirror": row(static(annotations={}), "metadata.annotations[kubernetes.io/config.mirror]"),
    "mirror on another node": row(static(nodeName="b"), NODE_NAME),
    "no owner": row(static([]), OWNERS),
    "two owners": row(static([OWNER, OWNER]), OWNERS),
    **{
        f"owner's {key}": row(static([OWNER | {key: value}]), OWNERS)
        for key, value in {
            "apiVersion": "v2",
            "kind": "Pod",
            "name": "b",
            "controller": False,
            "blockOwnerDeletion": True,
        }.items()
    },
    "owner's uid": row(static([OWNER | {"uid": "other"}]), f"{OWNERS}[0].uid"),
    "owner missing": row(static(), f"{OWNERS}[0].uid", world=()),
    "account": row(static(serviceAccountName="default"), "spec.serviceAccountName"),
    "resource claim": row(static(resourceClaims=[{"name": "gpu"}]), "spec.resourceClaims"),
    "pull secret": row(static(imagePullSecrets=[{"name": "s"}]), "spec.imagePullSecrets[0].name"),
    "ConfigMap in env": row(
        static(containers=[APP | {"envFrom": [{"configMapRef": {"name": "c"}}]}]),
        "spec.containers[0].envFrom[0].configMapRef.name",
    ),
    **{
        f"{kind} volume": row(volume(**{kind: {"secretName": "s"}}), "spec.volumes[0]")
        for kind in (
            "secret",
            "configMap",
            "persistentVolumeClaim",
            "csi",
            "ephemeral",
            "glusterfs",
            "azureFile",
            "novel",
        )
    },
    **{
        f"projected {kind}": row(
            volume(projected={"sources": [{kind: {}}]}), "spec.volumes[0].projected.sources[0]"
        )
        for kind in ("secret", "configMap", "serviceAccountToken", "clusterTrustBundle", "podCertificate")
    },
    "a driver's secret": row(volume(rbd={"secretRef": {"name": "s"}}), "spec.volumes[0].rbd.secretRef.name"),
    "host path": row(volume(hostPath={"path": "/etc"})),
    "projected downward API": row(volume(projected={"sources": [{"downwardAPI": {}}]})),
    "delete own pod": row(OWN, operation="DELETE"),
    "delete another's": row(OTHER, NODE_NAME, operation="DELETE"),
    "update own pod": row(OWN, "", **updating(OWN)),
    "drop a pod's finalizer": row(OWN, "", **updating(with_value(OWN, ("metadata", "finalizers"), ["a"]))),
    "own status": changed(OWN, ("status", "phase"), "Running", subresource="status"),
    "another's status": row(OWN, NODE_NAME, **updating(OTHER, "status")),
    **{
        f"status changes {key}": changed(OWN, (part, key), {"a": "b"}, f"{part}.{key}", subresource="status")
        for part, key in (
            ("metadata", "labels"),
            ("status", "resourceClaimStatuses"),
            ("status", "extendedResourceClaimStatus"),
        )
    },
    "evict own pod": row(pod(), world=[OWN], subResource="eviction"),
    "evict another's": row(OWN, NODE_NAME, world=[OTHER], subResource="eviction"),
    "evict a missing pod": row(OWN, "metadata.name", subResource="eviction"),
    "bind": row(OWN, "", subResource="binding"),
    "register, with taints": row(NODE | {"spec": {"taints": TAINTS}}),
    "register another": row(thing("v1", "Node", "b"), "metadata.name"),
    "another node's status": row(
        thing("v1", "Node", "b"), "metadata.name", operation="UPDATE", subResource="status"
    ),
    "delete itself": row(labelled("k8s.io/a", False).manifest, operation="DELETE"),
    "register a configSource": row(NODE | {"spec": {"configSource": {}}}, "spec.configSource"),
    "drop a configSource": row(NODE, **updating(NODE | {"spec": {"configSource": {}}})),
    "change taints": changed(NODE, ("spec", "taints"), TAINTS, "spec.taints"),
    "change owners": changed(NODE, ("metadata", "ownerReferences"), [OWNER], OWNERS),
    **{
        key: labelled(key, True)
        for key in (
            "pool",
            "kubernetes.io",
            "notkubernetes.io/a",
            "kubernetes.io/os",
            "beta.kubernetes.io/instance-type",
            "topology.kubernetes.io/zone",
            "topology.kubernetes.io/region",
            "kubernetes.io/hostname",
            "kubernetes.io/arch",
            "beta.kubernetes.io/os",
            "beta.kubernetes.io/arch",
            "failure-domain.beta.kubernetes.io/zone",
            "failure-domain.beta.kubernetes.io/region",
            "kubelet.kubernetes.io/a",
            "x.node.kubernetes.io/a",
            "node.kubernetes.io/a",
            "x.kubelet.kubernetes.io/a",
        )
    },
    **{
        key: labelled(key, False)
        for key in (
            "kubernetes.io/role",
            "node-role.kubernetes.io/a",
            "node-restriction.kubernetes.io/a",
            "x.k8s.io/a",
            "xnode.kubernetes.io/a",
        )
    },
    "keep a label": row(labelled("k8s.io/a", False).manifest, operation="UPDATE"),
    "remove a label": row(
        NODE, "metadata.labels[k8s.io/a]", **updating(labelled("k8s.io/a", False).manifest)
    ),
    "update a claim": row(claim(), "", operation="UPDATE"),
    **{
        f"claim's {key}": changed(claim(), (part, key), "x", subresource="status")
        for part, keys in (
            ("status", "capacity conditions allocatedResources allocatedResourceStatuses"),
            ("metadata", "resourceVersion managedFields"),
        )
        for key in keys.split()
    },
    "claim's phase": changed(claim(), ("status", "phase"), "Bound", "status.phase", subresource="status"),
    "claim's labels": changed(
        claim(), ("metadata", "labels"), {"a": "b"}, "metadata.labels", subresource="status"
    ),
    "service account itself": row(manifest("v1", "ServiceAccount")),
    "token for the apiserver": token([], volumes=projecting()),
    "token for a projection": token(["vault"], volumes=projecting(audience="vault")),
    "token for nothing": token(["vault"], AUDIENCES, volumes=projecting()),
    "token by grant": token(["vault"], grants=[GRANT]),
    "two audiences": token(["vault", "vault"], AUDIENCES, grants=[GRANT]),
    "token for an inline driver": token(["vault"], volumes=[CSI], world=[driver("d")]),
    "token for a claim's driver": token(
        ["vault"],
        volumes=[{"persistentVolumeClaim": {"claimName": "data"}}],
        world=behind_claim("data", CSI, "d"),
    ),
    "token for an ephemeral, migrated volume": token(
        ["vault"],
        volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": {}}}],
        world=behind_claim("web-v", {"awsElasticBlockStore": {"volumeID": "1"}}, "ebs.csi.aws.com"),
    ),
    "token for a missing claim": token(
        ["vault"], AUDIENCES, volumes=[{"persistentVolumeClaim": {"claimName": "data"}}]
    ),
    "unbound token": token([], "spec.boundObjectRef", bound=None),
    "token bound to a Secret": token([], "spec.boundObjectRef", bound=BOUND | {"kind": "Secret"}),
    "token without a uid": token([], "spec.boundObjectRef", bound=BOUND | {"uid": ""}),
    "token with another uid": token([], "spec.boundObjectRef.uid", bound=BOUND | {"uid": "other"}),
    "token for a missing pod": token([], "spec.boundObjectRef.name", bound=BOUND | {"name": "other"}),
    "token for another's pod": token([], "spec.boundObjectRef", volumes=projecting(), on=OTHER),
    "own lease": row(lease("a")),
    "another's lease": row(lease("b"), "metadata.name", operation="DELETE"),
    "lease elsewhere": row(lease("a", "shop"), "metadata.namespace"),
    "own CSINode": row(thing("storage.k8s.io/v1", "CSINode", "a")),
    "another's CSINode": row(thing("storage.k8s.io/v1", "CSINode", "b"), "metadata.name"),
    "own slice": row(resource_slice("a")),
    "create another's slice": row(resource_slice("b"), NODE_NAME),
    "delete another's slice": row(resource_slice("b"), NODE_NAME, operation="DELETE"),
    "update a slice": row(resource_slice("b"), operation="UPDATE"),
    "own CSR": row(signing_request("system:node:a")),
    **{signer: row(signing_request("system:node:b", signer), "spec.request") for signer in (SERVING, CLIENT)},
    "another signer": row(signing_request("system:node:b", "example.com/signer")),
    "unreadable CSR": row(with_value(signing_request("a"), ("spec", "request"), "AAAA"), "spec.request"),
    "pod certificate": row(manifest("certificates.k8s.io/v1alpha1", "PodCertificateRequest"), ""),
    "secret in env": row(
        static(containers=[APP | {"envFrom": [{"secretRef": {"name": "s"}}]}]),
        "spec.containers[0].envFrom[0].secretRef.name",
    ),
    "delete another node": row(thing("v1", "Node", "b"), "metadata.name", operation="DELETE"),
    "change a configSource": changed(
        NODE | {"spec": {"configSource": {}}},
        ("spec", "configSource"),
        {"configMap": {}},
        "spec.configSource",
    ),
    "keep a configSource and taints": row(
        NODE | {"spec": {"configSource": {}, "taints": TAINTS}}, operation="UPDATE"
    ),
    "change a label": changed(
        labelled("k8s.io/a", False).manifest,
        ("metadata", "labels", "k8s.io/a"),
        "y",
        "metadata.labels[k8s.io/a]",
    ),
    "create a claim": row(claim(), ""),
    "delete a claim": row(claim(), "", operation="DELETE"),
    "claim's spec": changed(claim(), ("spec", "volumeName"), "disk", "spec.volumeName", subresource="status"),
    "token for another account's grant": token(["vault"], AUDIENCES, grants=[GRANT | {"name": "other"}]),
    "token bound by no name": token([], "spec.boundObjectRef", bound=BOUND | {"name": ""}),
    "update another's CSR": row(signing_request("system:node:b"), operation="UPDATE"),
}
