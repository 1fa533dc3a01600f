from tests.admission.plugins.beside_apiserver.cases import Call, Case, Table, create, delete, patch, uid_of
from tests.admission.plugins.examples import manifest
from tests.admission.plugins.tables.node_restriction import (
    OWNER,
    TAINTS,
    lease,
    resource_slice,
    signing_request,
    static,
)
from tests.admission.plugins.tables.owner_references_permission_enforcement import BLOCK, NODE, SET
from tests.admission.plugins.world import claim, pod_with, thing
from tests.support.engine import pod

RBAC = "rbac.authorization.k8s.io"
DEV = ("dev", "developers")
A, NEW = ("system:node:a", "system:nodes"), ("system:node:new", "system:nodes")
NODE_A, NODE_B = thing("v1", "Node", "a"), thing("v1", "Node", "b")
ITS_NODE = [OWNER | {"uid": uid_of("Node", "a")}]
ACCOUNT = manifest("v1", "ServiceAccount", name="default")
VAULT = {"projected": {"sources": [{"serviceAccountToken": {"audience": "vault", "path": "t"}}]}}
RUNNING = {"status": {"phase": "Running"}}


def granted(group, *rules, scope="", name="rights"):
    """A role and its binding. Each rule is "verbs group resources [names]", with `core` for no group."""
    written = [
        dict(
            zip(
                ("verbs", "apiGroups", "resources", "resourceNames"),
                (part.replace("core", "").split(",") for part in rule.split()),
                strict=False,
            )
        )
        for rule in rules
    ]
    metadata = {} if scope else {"namespace": "shop"}
    role = {"apiGroup": RBAC, "kind": f"{scope}Role", "name": name}
    subjects = [{"apiGroup": RBAC, "kind": "Group", "name": group}]
    return [
        thing(f"{RBAC}/v1", f"{scope}Role", name, metadata, rules=written),
        thing(f"{RBAC}/v1", f"{scope}RoleBinding", name, metadata, roleRef=role, subjects=subjects),
    ]


def settings(*owners):
    return thing("v1", "ConfigMap", "settings", {"namespace": "shop", "ownerReferences": list(owners)})


def own(*owners, status=200):
    return patch(settings(), {"metadata": {"ownerReferences": list(owners)}}, status, user=DEV)


def as_dev(*calls, rights=()):
    return Case(*calls, given=granted("developers", "create,patch core configmaps", *rights))


def token(audiences, status=201, uid=None):
    bound = {
        "apiVersion": "v1",
        "kind": "Pod",
        "name": "web",
        "uid": uid_of("Pod", "web") if uid is None else uid,
    }
    body = {"spec": {"audiences": audiences, "boundObjectRef": bound}}
    return Call("POST", ACCOUNT, body, status, "token", A)


def evict(status):
    body = thing("policy/v1", "Eviction", "web", {"namespace": "shop"})
    return Call("POST", pod(), body, status, "eviction", A)


def label(key, status):
    return patch(NODE_A, {"metadata": {"labels": {key: "x"}}}, status, user=A)


def on(node, *volumes):
    return create(pod_with(nodeName=node, volumes=[{"name": "v", **volume} for volume in volumes]))


def mirror(status, owners=ITS_NODE, **rest):
    return create(static(owners, **rest), status, user=A)


TABLES = [
    Table(
        "OwnerReferencesPermissionEnforcement",
        {
            "without delete": as_dev(
                create(settings(SET, NODE), user=DEV),
                own(SET, NODE),
                own(NODE, SET, status=403),
                own(status=403),
            ),
            "with delete": as_dev(
                create(settings(), user=DEV),
                own(SET),
                own(SET | BLOCK, status=403),
                rights=["delete core configmaps"],
            ),
            "finalizers by name": as_dev(
                create(settings(SET | BLOCK | {"name": "other"}), 403, user=DEV),
                create(settings(SET | BLOCK), user=DEV),
                rights=["update apps replicasets/finalizers set"],
            ),
            "cluster-scoped owner": as_dev(
                create(settings(NODE | BLOCK), 403, user=DEV), rights=["update core nodes/finalizers"]
            ),
            "blocking already": as_dev(
                create(settings(SET | BLOCK)), own(SET | BLOCK, NODE), rights=["delete core configmaps"]
            ),
            "unknown kind": as_dev(
                create(settings(SET | BLOCK | {"kind": "Widget"}), 403, user=DEV),
                create(settings(SET | BLOCK | {"kind": "Widget"})),
                rights=["update * */finalizers"],
            ),
        },
    ),
    Table(
        "NodeRestriction",
        {
            "no node name": Case(create(pod(), 403, user=("system:node:", "system:nodes"))),
            "another resource": Case(create(settings(), user=A)),
            "mirror pods": Case(
                mirror(403, annotations={}),
                mirror(403, nodeName="b"),
                mirror(403, []),
                mirror(403, [OWNER]),
                mirror(403, [ITS_NODE[0] | BLOCK]),
                mirror(403, volumes=[{"name": "v", "configMap": {"name": "c"}}]),
                mirror(403, volumes=[{"name": "v", "csi": {"driver": "d"}}]),
                mirror(201, volumes=[{"name": "v", "hostPath": {"path": "/etc"}}]),
            ),
            "own pod": Case(
                on("a"),
                patch(pod(), RUNNING, subresource="status", user=A),
                patch(pod(), {"metadata": {"labels": {"a": "b"}}}, 403, subresource="status", user=A),
                patch(pod(), {"metadata": {"annotations": {"a": "b"}}}, 403, user=A),
                delete(pod(), user=A),
            ),
            "eviction": Case(evict(404), on("a"), evict(201)),
            "another's pod": Case(
                on("b"),
                patch(pod(), RUNNING, 403, subresource="status", user=A),
                delete(pod(), 403, user=A),
                evict(403),
                token([], 403),
            ),
            "registering": Case(
                create(thing("v1", "Node", "other"), 403, user=NEW),
                create(thing("v1", "Node", "new", {"labels": {"k8s.io/a": "b"}}), 403, user=NEW),
                create(thing("v1", "Node", "new", spec={"taints": TAINTS}), user=NEW),
            ),
            "nodes": Case(
                patch(NODE_B, {"status": {"phase": "Running"}}, 403, subresource="status", user=A),
                patch(NODE_A, {"spec": {"taints": TAINTS}}, 403, user=A),
                patch(NODE_A, {"metadata": {"ownerReferences": [SET]}}, 403, user=A),
                *(
                    label(key, 200)
                    for key in ("pool", "kubernetes.io/os", "x.node.kubernetes.io/a", "notk8s.io/a")
                ),
                *(
                    label(key, 403)
                    for key in ("node-role.kubernetes.io/a", "xnode.kubernetes.io/a", "k8s.io/a")
                ),
            ),
            "claims": Case(
                create(claim(), 403, user=A),
                create(claim()),
                patch(claim(), {"status": {"capacity": {"storage": "1Gi"}}}, subresource="status", user=A),
                patch(claim(), {"status": {"phase": "Bound"}}, 403, subresource="status", user=A),
            ),
            "tokens": Case(
                on("a", VAULT),
                token([]),
                token(["vault"]),
                token(["granted"]),
                token(["other"], 403),
                token(["vault", "granted"], 403),
                token([], 403, uid=""),
                token([], 403, uid="other"),
            ),
            "token for a driver": Case(
                on("a", {"csi": {"driver": "secrets"}}),
                token(["store"]),
                token(["vault"], 403),
                given=[
                    thing(
                        "storage.k8s.io/v1",
                        "CSIDriver",
                        "secrets",
                        spec={"tokenRequests": [{"audience": "store"}]},
                    )
                ],
            ),
            "leases": Case(
                create(lease("a"), user=A),
                create(lease("b"), 403, user=A),
                create(lease("a", "shop"), 403, user=A),
            ),
            "CSINodes": Case(
                *(
                    create(thing("storage.k8s.io/v1", "CSINode", name, spec={"drivers": []}), status, user=A)
                    for name, status in (("a", 201), ("b", 403))
                )
            ),
            "resource slices": Case(
                create(resource_slice("a"), user=A),
                create(resource_slice("b"), 403, user=A),
                create(resource_slice("b")),
                delete(resource_slice("b"), 403, user=A),
            ),
            "signing requests": Case(
                create(signing_request("system:node:b"), 403, user=A),
                create(signing_request("system:node:a"), user=A),
            ),
        },
        given=[
            NODE_A,
            NODE_B,
            *granted(
                "system:nodes",
                "create,patch,delete * *",
                "request-serviceaccounts-token-audience core granted",
                scope="Cluster",
                name="kubelets",
            ),
        ],
    ),
]
