"""Confines a kubelet, the user `system:node:NAME` of the group `system:nodes`, to its own Node and Pods.

| Resource | A kubelet may |
|---|---|
| Pods | Create its own mirror pods, owned by its Node and referring to no API object. Delete or evict its own Pods, and update their status but for labels and resource claims |
| Nodes | Write its own, but not `configSource`, taints or owners (once it exists), nor labels under `kubernetes.io` and `k8s.io` other than the kubelet's |
| PersistentVolumeClaims | Update capacity, conditions and allocated resources in their status |
| Service account tokens | Ask for one that is bound to its own Pod, for an audience that the Pod's volumes need or that it holds the verb `request-serviceaccounts-token-audience` for |
| Leases, CSINodes, ResourceSlices, kubelet CSRs | Write those in its own name |
| PodCertificateRequests | Nothing, as in Kubernetes 1.34 with default feature gates |

Differences from upstream:

- It cannot guard what the registration leaves out, by default `kube-system` and node leases. Keep the
  apiserver's own plugin on wherever you can.
- Other users' writes to these resources are sent to Gatehouse too, and pass.
- A missing claim, volume or CSIDriver names no audience, and does not cancel the verb above.
"""  # noqa: E501

import base64
from collections.abc import Callable, Iterator

from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.cluster.queries import Get, Read
from admission.kube.read_paths import ReadPaths, in_objects
from admission.kube.review import Review
from admission.kube.selectors import labels_of
from admission.plugin import Plugin, Yielded
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.lookups import not_found
from admission.plugins.kit.paths import ACCOUNT, MIRROR_MARK, REFERENCES
from admission.plugins.kit.pods import MIRROR, is_mirror, maps_at
from admission.plugins.kit.references import (
    account_of,
    env_references,
    mounted_secrets,
    projections,
    pull_secrets,
)
from admission.plugins.kit.token_audiences import AUDIENCE_READS, needed_audiences
from admission.rule import Violation
from admission.targets import WRITES, Target
from admission.values import JsonObject, Path, dig, dig_list, dig_map, format_path, same, without

_USER_PREFIX = "system:node:"
_AUDIENCE_VERB = "request-serviceaccounts-token-audience"
_KUBELET_SIGNERS = ("kubernetes.io/kubelet-serving", "kubernetes.io/kube-apiserver-client-kubelet")
_KUBELET_LABELS = {
    *(f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")),
    *(f"beta.kubernetes.io/{name}" for name in ("os", "arch", "instance-type")),
    *(f"topology.kubernetes.io/{name}" for name in ("zone", "region")),
    *(f"failure-domain.beta.kubernetes.io/{name}" for name in ("zone", "region")),
}
_RESIZE_STATUS = ("capacity", "conditions", "allocatedResources", "allocatedResourceStatuses")
# A list of the harmless ones, so that a kind of volume from a later Kubernetes is refused.
_SELF_CONTAINED_VOLUMES = {
    *("awsElasticBlockStore", "azureDisk", "cephfs", "cinder", "downwardAPI", "emptyDir", "fc", "flexVolume"),
    *("flocker", "gcePersistentDisk", "gitRepo", "hostPath", "image", "iscsi", "nfs", "photonPersistentDisk"),
    *("portworxVolume", "projected", "quobyte", "rbd", "scaleIO", "storageos", "vsphereVolume"),
}


def check(review: Review, config: NoConfig, door: Door) -> Iterator[Yielded]:
    if node := review.username.removeprefix(_USER_PREFIX):
        yield from _CHECKS[review.route.group, review.route.resource](node, review, door)
    else:
        yield Violation(f"the user {review.username!r} names no node")


def _pod(node: str, review: Review, door: Door) -> Iterator[Yielded]:
    match review.operation, review.route.subresource:
        case "CREATE", "":
            yield from _new_pod(node, review.subject, door)
        case "DELETE", "":
            yield from _own_pod(node, review.old_object)
        case "UPDATE", "status":
            yield from _own_pod(node, review.old_object)
            yield from _unchanged(review, "metadata", "labels")
            yield from _unchanged(review, "status", "resourceClaimStatuses")
            yield from _unchanged(review, "status", "extendedResourceClaimStatus")
        case "CREATE", "eviction":
            pod = door.ask(Get("v1", "pods", review.namespace, review.name))
            yield from _own_pod(node, pod) if pod else not_found("pod", review.name, "metadata.name", "")
        case _:
            yield Violation("a node may only create, delete and evict pods, and update their status")


def _own_pod(node: str, pod: JsonObject | None, place: str = "spec.nodeName") -> Iterator[Violation]:
    if dig(pod, "spec", "nodeName") != node:
        yield Violation(f"the pod is not on the node {node!r}", place)


def _new_pod(node: str, pod: JsonObject, door: Door) -> Iterator[Yielded]:
    if not is_mirror(pod):
        yield Violation(
            "a node may create only mirror pods", format_path(("metadata", "annotations", MIRROR))
        )
    yield from _own_pod(node, pod)
    for path in dict.fromkeys(_api_references(pod)):
        yield Violation("a mirror pod may not refer to API objects", format_path(path), "remove it")
    match dig_list(pod, "metadata", "ownerReferences"):
        case [{"apiVersion": "v1", "kind": "Node", "name": name, "controller": True} as owner] if (
            name == node and not owner.get("blockOwnerDeletion")
        ):
            place = "metadata.ownerReferences[0].uid"
            if (found := door.ask(Get("v1", "nodes", "", node))) is None:
                yield from not_found("node", node, place)
            elif dig(found, "metadata", "uid") != owner.get("uid"):
                yield Violation(f"this is not the UID of the node {node!r}", place)
        case _:
            yield Violation(
                f"a mirror pod's one owner must be the node {node!r}",
                "metadata.ownerReferences",
                "name it as the controller, without blockOwnerDeletion",
            )


def _api_references(pod: JsonObject) -> Iterator[Path]:
    if account_of(pod):
        yield "spec", "serviceAccountName"
    if dig(pod, "spec", "resourceClaims"):
        yield "spec", "resourceClaims"
    whole = {
        *(
            path
            for path, volume in maps_at(pod, "spec", "volumes")
            if volume.keys() - _SELF_CONTAINED_VOLUMES - {"name"}
        ),
        *(path for path, source in projections(pod) if source.keys() - {"downwardAPI"}),
    }
    yield from sorted(whole)
    for path, _ in (*mounted_secrets(pod), *pull_secrets(pod), *env_references(pod, "configMap")):
        if not any(path[:length] in whole for length in range(len(path))):
            yield path


def _node(node: str, review: Review, door: Door) -> Iterator[Violation]:
    yield from _own_name(node, review, door)
    if review.object is None:
        return
    if dig(review.object, "spec", "configSource") is not None:
        yield from _unchanged(review, "spec", "configSource")
    if review.operation == "UPDATE":
        yield from _unchanged(review, "spec", "taints")
        yield from _unchanged(review, "metadata", "ownerReferences")
    new, old = labels_of(review.object), labels_of(review.old_object)
    for key in sorted(new.keys() | old.keys()):
        if new.get(key) != old.get(key) and _is_reserved(key):
            place = format_path(("metadata", "labels", key))
            yield Violation("a node may not change this label", place, "have an administrator set it")


def _is_reserved(label: str) -> bool:
    domain = "." + label.rpartition("/")[0]
    return (
        domain.endswith((".kubernetes.io", ".k8s.io"))
        and not domain.endswith((".kubelet.kubernetes.io", ".node.kubernetes.io"))
        and label not in _KUBELET_LABELS
    )


def _claim(node: str, review: Review, door: Door) -> Iterator[Violation]:
    if (review.operation, review.route.subresource) != ("UPDATE", "status"):
        yield Violation("a node may update only the status of a claim")
        return
    free = {"metadata": ("resourceVersion", "managedFields"), "spec": (), "status": _RESIZE_STATUS}
    for part, fields in free.items():
        for key in without(dig_map(review.old_object, part) | dig_map(review.object, part), *fields):
            yield from _unchanged(review, part, key)


def _token(node: str, review: Review, door: Door) -> Iterator[Yielded]:
    if (review.operation, review.route.subresource) != ("CREATE", "token"):
        return
    bound, place = dig_map(review.object, "spec", "boundObjectRef"), "spec.boundObjectRef"
    if (bound.get("apiVersion"), bound.get("kind")) != ("v1", "Pod") or not (
        bound.get("name") and bound.get("uid")
    ):
        yield Violation("a node's token must be bound to a pod", place, "give the pod's name and UID")
    elif (pod := door.ask(Get("v1", "pods", review.namespace, bound["name"]))) is None:
        yield from not_found("pod", bound["name"], f"{place}.name", "")
    elif dig(pod, "metadata", "uid") != bound["uid"]:
        yield Violation(f"this is not the UID of the pod {bound['name']!r}", f"{place}.uid")
    else:
        yield from list(_own_pod(node, pod, place)) or _audience(pod, review, door)


def _audience(pod: JsonObject, review: Review, door: Door) -> Iterator[Violation]:
    audience, *others = dig_list(review.object, "spec", "audiences") or [""]
    account = {"version": "v1", "namespace": review.namespace, "name": review.name}
    if others:
        yield Violation("a node may ask for one audience at a time", "spec.audiences")
    elif audience not in needed_audiences(pod, door) and not may(
        review.user, door, _AUDIENCE_VERB, resource=audience, **account
    ):
        yield Violation(
            f"no volume of the pod needs a token for the audience {audience!r}",
            "spec.audiences",
            f"project one, or grant the node the verb {_AUDIENCE_VERB}",
        )


def _lease(node: str, review: Review, door: Door) -> Iterator[Violation]:
    if review.namespace != "kube-node-lease":
        yield Violation("a node's lease belongs in the namespace 'kube-node-lease'", "metadata.namespace")
    yield from _own_name(node, review, door)


def _own_name(node: str, review: Review, door: Door) -> Iterator[Violation]:
    if review.name != node:
        yield Violation(f"the node {node!r} may write only the one with its own name", "metadata.name")


def _resource_slice(node: str, review: Review, door: Door) -> Iterator[Violation]:
    # The field is immutable, so an update cannot move a slice to another node.
    if review.operation != "UPDATE" and dig(review.subject, "spec", "nodeName") != node:
        yield Violation(f"the slice is not for the node {node!r}", "spec.nodeName")


def _signing_request(node: str, review: Review, door: Door) -> Iterator[Violation]:
    if review.operation != "CREATE" or dig(review.object, "spec", "signerName") not in _KUBELET_SIGNERS:
        return
    # Imported on use: `test`, `apply` and `plugins` must start quickly.
    from cryptography import x509

    try:
        pem = base64.b64decode(dig(review.object, "spec", "request") or "")
        names = x509.load_pem_x509_csr(pem).subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    except ValueError:
        yield Violation("this is not a certificate request in PEM", "spec.request")
        return
    if {name.value for name in names} != {review.username}:
        yield Violation(f"the common name must be {review.username!r}", "spec.request")


def _pod_certificate(node: str, review: Review, door: Door) -> Iterator[Violation]:
    yield Violation("a node may not ask for pod certificates")


def _unchanged(review: Review, *keys: str) -> Iterator[Violation]:
    if not same(dig(review.object, *keys), dig(review.old_object, *keys)):
        yield Violation("a node may not change this", format_path(keys))


def _ignores(review: Review, config: NoConfig) -> str | None:
    if review.username.startswith(_USER_PREFIX) and "system:nodes" in dig_list(review.user, "groups"):
        return None
    return "the user is not a node"


_CHECKS: dict[tuple[str, str], Callable[[str, Review, Door], Iterator[Yielded]]] = {
    ("", "pods"): _pod,
    ("", "nodes"): _node,
    ("", "persistentvolumeclaims"): _claim,
    ("", "serviceaccounts"): _token,
    ("coordination.k8s.io", "leases"): _lease,
    ("storage.k8s.io", "csinodes"): _own_name,
    ("resource.k8s.io", "resourceslices"): _resource_slice,
    ("certificates.k8s.io", "certificatesigningrequests"): _signing_request,
    ("certificates.k8s.io", "podcertificaterequests"): _pod_certificate,
}

# A claim's update is compared with the old one whole, but a refusal names only the field.
_COMPARED = ReadPaths(
    present=in_objects("metadata.*", "spec.*", "status.*").values,
    written=in_objects("metadata", "spec", "status").values,
)
_PATHS = (
    ACCOUNT
    | MIRROR_MARK
    | REFERENCES
    | _COMPARED
    | in_objects(
        "metadata.labels",
        "metadata.ownerReferences",
        *(
            f"spec.{field}"
            for field in (
                "nodeName",
                "resourceClaims",
                "boundObjectRef",
                "audiences",
                "signerName",
                "request",
            )
        ),
    )
)

PLUGIN = Plugin(
    name="NodeRestriction",
    summary="Confines each kubelet to its own Node and Pods.",
    config=NoConfig,
    targets=lambda _: [
        Target(group=group, resource=resource, subresource="*", operations=WRITES | {"DELETE"})
        for group, resource in _CHECKS
    ],
    paths=lambda _: _PATHS,
    ignores=_ignores,
    reads=lambda _: [Read("v1", "pods"), Read("v1", "nodes"), *AUDIENCE_READS, ACCESS_REVIEWS],
    needs_user=True,
    mutate=check,
)
