from tests.admission.plugins.world import sized, tolerating

GPU = {"containers": [sized({"example.com/gpu": 1})]}


def exists(key):
    return {"key": key, "operator": "Exists", "effect": "NoSchedule"}


ADDED = exists("example.com/gpu")

EXAMPLES = {
    "request": tolerating(GPU, [ADDED]),
    "limit": tolerating({"containers": [sized(limits={"example.com/gpu": "1"})]}, [ADDED]),
    "sorted, with init containers": tolerating(
        GPU | {"initContainers": [sized({"a.io/fpga": 1, "example.com/gpu": 1})]},
        [exists("a.io/fpga"), ADDED],
    ),
    "update": tolerating(GPU, [ADDED], request={"operation": "UPDATE"}),
    "present": tolerating(GPU | {"tolerations": [ADDED]}),
    "a broader one does not count": tolerating(
        GPU | {"tolerations": [{"operator": "Exists"}]}, [{"operator": "Exists"}, ADDED]
    ),
    **{
        name: tolerating({"containers": [sized({name: 1})]})
        for name in (
            "cpu",
            "hugepages-2Mi",
            "kubernetes.io/a",
            "x.kubernetes.io/a",
            "requests.a.io/b",
            "a.io/b/c",
            "A.io/b",
        )
    },
    **{
        f"another {field} does not count": tolerating(
            GPU | {"tolerations": [ADDED | {field: value}]}, [ADDED | {field: value}, ADDED]
        )
        for field, value in (("effect", "NoExecute"), ("operator", "Equal"), ("value", "x"))
    },
    "too long with the prefix": tolerating({"containers": [sized({f"{'a' * 245}/b": 1})]}),
}
