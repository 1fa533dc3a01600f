from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.world import World, updating
from tests.support.engine import pod

USER = {"username": "dev", "uid": "7", "groups": ["developers"], "extra": {"scopes": ["all"]}}
SET = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "set", "uid": "1"}
NODE = {"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "2"}
BLOCK = {"blockOwnerDeletion": True}

FINALIZE = {"verb": "update", "subresource": "finalizers", "version": "v1"}
ON_SET = FINALIZE | {"group": "apps", "resource": "replicasets", "namespace": "shop", "name": "set"}
ON_NODE = FINALIZE | {"resource": "nodes", "name": "a"}
ON_ALL = FINALIZE | dict.fromkeys(("group", "version", "resource", "name"), "*")
DELETE = {"verb": "delete", "version": "v1", "resource": "pods", "namespace": "shop", "name": "web"}
OWNERS, FIRST = "metadata.ownerReferences", "metadata.ownerReferences[0].blockOwnerDeletion"


def row(new, old=None, grants=(), refused=(), subresource=""):
    request = {} if old is None else updating(pod(ownerReferences=old), subresource)
    return Example(
        pod(ownerReferences=new),
        refused=list(refused),
        request=request | {"userInfo": USER},
        cluster=World(grants=grants),
    )


EXAMPLES = {
    "create with an owner": row([SET]),
    "unchanged": row([SET | BLOCK], [SET | BLOCK]),
    "add an owner": row([SET], [], [DELETE]),
    "add without delete": row([SET], [], refused=[OWNERS]),
    "remove without delete": row(None, [SET], refused=[OWNERS]),
    "reorder": row([SET, NODE], [NODE, SET], refused=[OWNERS]),
    "pod status": row([SET | BLOCK], [], subresource="status"),
    "another subresource": row([SET], [], [DELETE], [OWNERS], "resize"),
    "delete on that subresource": row([SET], [], [DELETE | {"subresource": "resize"}], subresource="resize"),
    "block": row([SET | BLOCK], grants=[ON_SET]),
    "block without the right": row([SET | BLOCK], grants=[ON_NODE], refused=[FIRST]),
    "a cluster-scoped owner": row([NODE | BLOCK], grants=[ON_NODE]),
    "start blocking": row([SET | BLOCK], [SET], refused=[OWNERS, FIRST]),
    "was blocking": row([SET | BLOCK, NODE], [SET | BLOCK], [DELETE]),
    "another uid": row([SET | BLOCK | {"uid": "9"}], [SET | BLOCK], [DELETE], [FIRST]),
    "unknown kind": row([SET | BLOCK | {"kind": "Widget"}], grants=[ON_SET], refused=[FIRST]),
    "the right on everything": row([SET | BLOCK | {"kind": "Widget"}, NODE | BLOCK], grants=[ON_ALL]),
    "blockOwnerDeletion is false": row([SET | {"blockOwnerDeletion": False}]),
    "each owner needs its right": row(
        [SET | BLOCK, NODE | BLOCK],
        grants=[ON_SET],
        refused=["metadata.ownerReferences[1].blockOwnerDeletion"],
    ),
    "any resource": Example(
        manifest("example.com/v1", "Widget", ownerReferences=[SET | BLOCK]), refused=[FIRST], cluster=World()
    ),
    "a deletion": Example(pod(ownerReferences=[SET | BLOCK]), request={"operation": "DELETE"}),
}
