from tests.admission.plugins.world import tolerating


def stay(taint, seconds=300):
    return {
        "key": f"node.kubernetes.io/{taint}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": seconds,
    }


def having(own, *added):
    return tolerating({"tolerations": [own]}, [own, *added] if added else None)


BOTH = [stay("not-ready"), stay("unreachable")]

EXAMPLES = {
    "none": tolerating({}, BOTH),
    "update": tolerating({}, BOTH, request={"operation": "UPDATE"}),
    "configured": tolerating(
        {},
        [stay("not-ready", 0), stay("unreachable", 60)],
        config={"defaultNotReadyTolerationSeconds": 0, "defaultUnreachableTolerationSeconds": 60},
    ),
    "own seconds": having(stay("not-ready", 5), BOTH[1]),
    "any operator and value, no effect": having(
        {"key": "node.kubernetes.io/unreachable", "value": "x"}, BOTH[0]
    ),
    "no key": having({"operator": "Exists"}),
    "another effect": having({"operator": "Exists", "effect": "NoSchedule"}, *BOTH),
    "another key": having(stay("other"), *BOTH),
    "no key, and NoExecute": having({"operator": "Exists", "effect": "NoExecute"}),
    "its key, with another effect": having(
        {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}, *BOTH
    ),
}
