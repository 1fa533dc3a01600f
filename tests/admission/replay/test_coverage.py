import pytest

from admission.registration.options import Options
from admission.replay.coverage import NO_HOOK, SOME_CHANGES, SOME_KINDS, SOME_NAMESPACES, SOME_TIME, not_seen
from tests.admission.replay.policies import adds, checks, denies, requires
from tests.admission.replay.recording import release

PODS, INGRESSES = requires(), requires(kinds=["Ingress"])
IN_SHOP = requires(match={"namespaces": ["shop"]})
FEW = checks("few", {"spec": {"replicas": "<4"}}, kinds=["Deployment"])
SMALL = checks("small", {"spec": {"containers": [{"resources": {"limits": {"memory": "<=1Gi"}}}]}})
PHASE, REASON = (checks("status", {"=(status)": {key: "?*"}}) for key in ("phase", "reason"))
CREATED = {("CREATE", "", "pods", "")}

CASES = {  # name: (the draft's step, the period's releases, other arguments, kinds and reasons)
    "a kind with a hook": (PODS, [[PODS]], {}, []),
    "a hook of the other phase": (PODS, [[adds()]], {}, []),
    "a kind with none": (INGRESSES, [[PODS]], {"traffic": CREATED}, [("Ingress", NO_HOOK)]),
    "a custom kind": (requires(kinds=["Widget"]), [[PODS]], {}, [("Widget", NO_HOOK)]),
    "a kind that is recorded on request": (
        INGRESSES,
        [[]],
        {"options": Options(recorded_kinds=("Ingress",))},
        [],
    ),
    "requests came all the same": (PODS, [[]], {"traffic": CREATED}, []),
    "another operation": (
        denies("d", 1, 1, match={"operations": ["DELETE"]}),
        [[adds()]],
        {"traffic": CREATED},
        [("Pod", NO_HOOK)],
    ),
    "a subresource": (
        requires(kinds=["Pod/exec"], match={"operations": ["CONNECT"]}),
        [[PODS]],
        {},
        [("Pod/exec", NO_HOOK)],
    ),
    "scaling": (FEW, [[requires(kinds=["Deployment"])]], {}, [("Deployment/scale", NO_HOOK)]),
    "scaling that was watched": (FEW, [[FEW]], {}, []),
    "resizing": (SMALL, [[PODS]], {"traffic": CREATED}, [("Pod/resize", NO_HOOK)]),
    "another field of the status": (PHASE, [[REASON]], {}, [("Pod/status", SOME_CHANGES)]),
    "more namespaces": (
        PODS,
        [[IN_SHOP]],
        {"traffic": CREATED},
        [("Pod", SOME_NAMESPACES), ("Pod/ephemeralcontainers", SOME_NAMESPACES)],
    ),
    "the same namespace": (IN_SHOP, [[IN_SHOP]], {}, []),
    "a replay of that namespace": (PODS, [[IN_SHOP]], {"namespaces": ["shop"]}, []),
    "every kind": (requires(kinds=["*"]), [[PODS]], {}, [("*", SOME_KINDS)]),
    "a hook that is new": (INGRESSES, [[INGRESSES], [PODS]], {}, [("Ingress", SOME_TIME)]),
    "a new hook that met requests": (PODS, [[PODS], []], {"traffic": CREATED}, []),
    "an excluded namespace": (
        requires(match={"namespaces": ["kube-system"]}),
        [[PODS]],
        {},
        [("*", "no request for the namespace kube-system is sent to Gatehouse")],
    ),
}


@pytest.mark.parametrize("policy, period, arguments, expected", CASES.values(), ids=list(CASES))
def test_what_no_hook_covered(policy, period, arguments, expected):
    releases = [release(*policies) for policies in period]
    found = not_seen(release(policy).steps, releases, **{"traffic": set(), "options": Options()} | arguments)
    assert [(entry["kind"], entry["reason"]) for entry in found] == expected
