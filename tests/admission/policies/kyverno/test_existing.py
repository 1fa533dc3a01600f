"""`allowExistingViolations`: a violation in the old place passes, and one in a new place does not."""

import json

import pytest

from tests.admission.policies.kyverno.policies import deny, policy, workload
from tests.support.engine import release_of, validate

ALL = "request.object.spec.[containers, ephemeralContainers][]"
PRIVILEGED = "{{ element.securityContext.privileged || `false` }}"
UNPRIVILEGED = {"=(securityContext)": {"=(privileged)": False}}
PATTERN = {
    "spec": {"=(hostPID)": False, "containers": [UNPRIVILEGED], "=(ephemeralContainers)": [UNPRIVILEGED]}
}
HOST_PID = {"key": "{{ request.object.spec.hostPID || `false` }}", "operator": "Equals", "value": True}
ON_THE_POD = {"list": "request.object.spec", "pattern": {"=(hostPID)": False}}


def holds(key, operator="Equals", value=True):
    return {"key": key, "operator": operator, "value": value}


def either(*conditions):
    return {"deny": {"conditions": {"any": list(conditions)}}}


CHECKS = {  # Each forbids privileged containers and hostPID.
    "pattern": {"pattern": PATTERN},
    "anyPattern": {"anyPattern": [{"metadata": {"labels": {"exempt": "?*"}}}, PATTERN]},
    "podSecurity": {"podSecurity": {"level": "baseline"}},
    "deny on values": either(holds(f"{{{{ {ALL}.securityContext.privileged }}}}", "AnyIn", [True]), HOST_PID),
    "deny on a count": either(
        holds(f"{{{{ length({ALL} | [?securityContext.privileged]) }}}}", "GreaterThan", 0), HOST_PID
    ),
    "deny on one truth": either(
        holds(
            f"{{{{ contains({ALL}.securityContext.privileged, `true`) || request.object.spec.hostPID == `true` }}}}"
        )
    ),
    "loop with a pattern": {"foreach": [{"list": ALL, "pattern": UNPRIVILEGED}, ON_THE_POD]},
    "loop with deny": {"foreach": [{"list": ALL, **either(holds(PRIVILEGED))}, ON_THE_POD]},
    "loop over plain values": {
        "foreach": [
            {"list": f"{ALL}.securityContext.privileged", **either(holds("{{ element }}"))},
            ON_THE_POD,
        ]
    },
    "loop over built maps": {
        "foreach": [{"list": f"{ALL}.{{p: securityContext.privileged}}", "pattern": {"p": False}}, ON_THE_POD]
    },
}


def container(name, image="app:1"):
    """One whose name is in capitals is privileged."""
    return {"name": name.lower(), "image": image, "securityContext": {"privileged": name.isupper()}}


def pod_of(names, ephemeral="", image="app:1", kind="Pod", **spec):
    spec["containers"] = [container(name, image) for name in names]
    if ephemeral:
        spec["ephemeralContainers"] = [container(name) for name in ephemeral]
    return workload(kind, json.dumps({"spec": spec}))


def enforcing(check):
    return policy(json.dumps({"validate": check}), validationFailureAction="Enforce")


def updated(document, old, new):
    (result,) = validate(release_of(document), new, operation="UPDATE", old=old).results
    return result


UPDATES = {  # name: (the pod that had the containers A and b, the result)
    "another field": ({"names": "Ab", "hostname": "x"}, "skip"),
    "new images": ({"names": "Ab", "image": "app:2"}, "skip"),
    "it moves": ({"names": "bA"}, "skip"),
    "a good one in front": ({"names": "cAb", "image": "app:2"}, "skip"),
    "a good ephemeral one": ({"names": "Ab", "ephemeral": "c"}, "skip"),
    "mended": ({"names": "ab"}, "pass"),
    "a bad ephemeral one": ({"names": "Ab", "ephemeral": "C"}, "fail"),
    "a second behind the first": ({"names": "AB"}, "fail"),
    "a bad one at its index": ({"names": "CAb"}, "fail"),
    "one mended, another broken": ({"names": "Ba"}, "fail"),
    "replaced": ({"names": "Cb"}, "fail"),
    "another part of the rule": ({"names": "Ab", "hostPID": True}, "fail"),
}


@pytest.mark.parametrize("new, result", UPDATES.values(), ids=list(UPDATES))
@pytest.mark.parametrize("check", CHECKS.values(), ids=list(CHECKS))
def test_an_update(check, new, result):
    for kind in ("Pod", "CronJob"):
        assert updated(enforcing(check), pod_of("Ab", kind=kind), pod_of(**new, kind=kind)).status == result


@pytest.mark.parametrize(
    "check",
    [
        {
            "cel": {
                "expressions": [
                    {"expression": "object.spec.containers.all(c, !c.securityContext.privileged)"}
                ]
            }
        },
        {"assert": {"object": {"spec": {"~.containers": {"securityContext": {"privileged": False}}}}}},
    ],
    ids=["cel", "assert"],
)
def test_checks_that_see_the_old_object_themselves_excuse_nothing(check):
    assert [updated(enforcing(check), pod_of("Ab"), pod_of(names)).status for names in ("Ab", "AB")] == [
        "fail"
    ] * 2


def test_the_denial_names_the_new_place_alone():
    result = updated(enforcing(CHECKS["pattern"]), pod_of("Ab"), pod_of("Ab", "C"))
    assert [one.place for one in result.outcome.violations] == [
        "spec.ephemeralContainers[0].securityContext.privileged"
    ]


def adding(*names):
    return f"spec: {{containers: [{{name: a, securityContext: {{capabilities: {{add: [{', '.join(names)}]}}}}}}]}}"


LABELS = "validate: {pattern: {metadata: {labels: {team: '?*', =(tier): web, X(x/*): 'null'}}}}"
LOOP = "validate: {{foreach: [{{list: request.object.spec.containers, deny: {{conditions: [{}]}}}}]}}"
CAPABILITIES = LOOP.format(
    "{key: '{{ element.securityContext.capabilities.add }}', operator: AnyNotIn, value: [KILL]}"
)
BASELINE = "validate: {podSecurity: {level: baseline}}"
GUARDED = (
    "preconditions: [{key: '{{ length(request.object.spec.containers) }}', operator: GreaterThan, value: 0}]\n"
    + deny("{{ request.object.spec.containers[].image }}", "AnyIn", ["bad"])
)
TOLERATIONS = "validate: {pattern: {spec: {tolerations: [{key: '!master'}]}}}"
KEYS = deny("{{ keys(request.object.metadata.labels) }}", "AnyIn", ["x*"])
MANY = ", ".join(f"{{name: c{n}, securityContext: {{capabilities: {{add: [BPF]}}}}}}" for n in range(101))
PRIORITY = deny("{{ request.object.spec.priority }}", "GreaterThan", 3)
REGISTRY = "validate: {pattern: {spec: {containers: [{image: 'good/*'}]}}}"
EACH_IMAGE = LOOP.format("{key: '{{ element.image }}', operator: NotEquals, value: 'good/*'}")
NO_HOST_PATH = "validate: {pattern: {spec: {volumes: [{X(hostPath): 'null'}]}}}"
SIDECAR = "validate: {pattern: {spec: {^(containers): [{image: proxy}]}}}"
ONE_TRUTH = deny("{{ request.object.spec.hostPID || request.object.spec.hostIPC || `false` }}")
NO_TEAM, BAD = (
    "!(request.object.metadata.labels.team)",
    "contains(request.object.spec.containers[].image, 'bad')",
)
NO_TEAM_OR_BAD = deny(f"{{{{ {NO_TEAM} || {BAD} }}}}")
NO_TEAM_ANY_BAD = f"validate: {json.dumps(either(holds(f'{{{{ {NO_TEAM} }}}}'), holds(f'{{{{ {BAD} }}}}')))}"
BAD_IN_PROD = deny(f"{{{{ {BAD} && request.object.metadata.labels.tier == 'prod' }}}}")
NESTED = deny(
    "{{ regex_match('^v', '{{ request.object.metadata.labels.version || 'none' }}') }}", value=False
)
HAS_PID = "spec: {hostPID: true}"
PRECONDITIONS = f"preconditions: [{json.dumps(HOST_PID)}]\nvalidate: {{deny: {{}}}}"
NOT_THE_OWNER = deny("{{ request.object.spec.hostPID && request.userInfo.username != 'owner' }}")
PROD = "metadata: {labels: {tier: prod}}\n"


def running(*images):
    return (
        f"spec: {json.dumps({'containers': [{'name': f'c{n}', 'image': i} for n, i in enumerate(images)]})}"
    )


def mounting(path):
    return f"spec: {{volumes: [{{name: v, hostPath: {{path: {path}}}}}]}}"


OTHERS = {  # name: (rule, the old pod, the new, result)
    "the map appears": (LABELS, "{}", "metadata: {labels: {a: b}}", "skip"),
    "with a bad field": (LABELS, "{}", "metadata: {labels: {tier: db}}", "fail"),
    "another wildcard key": (
        LABELS,
        "metadata: {labels: {x/a: a}}",
        "metadata: {labels: {x/a: a, x/b: a}}",
        "fail",
    ),
    "another bad value": (PRIORITY, "spec: {priority: 5}", "spec: {priority: 50}", "fail"),
    "the same bad value": (PRIORITY, "spec: {priority: 5}", "spec: {priority: 5, hostname: x}", "skip"),
    "another bad image": (REGISTRY, running("bad/a"), running("worse/b"), "fail"),
    "another good image": (REGISTRY, running("bad/a", "good/a"), running("bad/a", "good/b"), "skip"),
    "another bad image in a loop": (EACH_IMAGE, running("bad/a"), running("worse/b"), "fail"),
    "another good image in a loop": (EACH_IMAGE, running("bad", "good/a"), running("bad", "good/b"), "skip"),
    "another forbidden value": (NO_HOST_PATH, mounting("/tmp"), mounting("/"), "fail"),
    "another host path, by the standard": (BASELINE, mounting("/tmp"), mounting("/"), "fail"),
    "an item is still missing": (SIDECAR, running("a"), running("b", "c"), "skip"),
    "behind a field": (ONE_TRUTH, "spec: {hostPID: true}", "spec: {hostPID: true, hostIPC: true}", "fail"),
    "beside a field": (ONE_TRUTH, "spec: {hostPID: true}", "spec: {hostPID: true, hostname: x}", "skip"),
    "behind what is missing": (NO_TEAM_OR_BAD, running("a"), running("bad"), "fail"),
    "beside another condition": (NO_TEAM_ANY_BAD, running("a"), running("b"), "skip"),
    "behind a label that only chooses": (
        BAD_IN_PROD,
        PROD + running("bad", "a"),
        PROD + running("bad", "bad"),
        "fail",
    ),
    "beside a label that only chooses": (
        BAD_IN_PROD,
        PROD + running("bad", "a"),
        PROD + running("bad", "b"),
        "skip",
    ),
    "a deny with no conditions": ("validate: {deny: {}}", "{}", "spec: {hostname: x}", "fail"),
    "one whose preconditions find the fault": (
        PRECONDITIONS,
        HAS_PID,
        HAS_PID + "\nmetadata: {labels: {a: b}}",
        "skip",
    ),
    "a deny on the operation": (deny("{{ request.operation }}", "NotEquals", "DELETE"), "{}", "{}", "fail"),
    "a deny on the user": (NOT_THE_OWNER, HAS_PID, HAS_PID, "fail"),
    "a deny on the namespace": (
        deny("{{ request.namespace }}", value="shop"),
        "{}",
        "spec: {hostname: x}",
        "skip",
    ),
    "beside an inner variable": (NESTED, "{}", "metadata: {labels: {a: b}}", "skip"),
    "in an inner variable": (NESTED, "{}", "metadata: {labels: {version: x}}", "fail"),
    "a bad key stays": (KEYS, "metadata: {labels: {xa: a}}", "metadata: {labels: {xa: b, c: d}}", "skip"),
    "another bad key": (KEYS, "metadata: {labels: {xa: a}}", "metadata: {labels: {xa: a, xb: a}}", "fail"),
    "a nameless item moves": (
        TOLERATIONS,
        "spec: {tolerations: [{key: master}]}",
        "spec: {tolerations: [{key: a}, {key: master}]}",
        "skip",
    ),
    "and gets a twin": (
        TOLERATIONS,
        "spec: {tolerations: [{key: master}]}",
        "spec: {tolerations: [{key: master, effect: a}, {key: master}]}",
        "fail",
    ),
    "an allowed capability": (CAPABILITIES, adding("BPF"), adding("KILL", "BPF"), "skip"),
    "a further capability": (CAPABILITIES, adding("BPF"), adding("BPF", "SYS_ADMIN"), "fail"),
    "one fewer, by the standard": (BASELINE, adding("BPF", "SYS_ADMIN"), adding("BPF"), "skip"),
    "a further one, by the standard": (BASELINE, adding("BPF"), adding("BPF", "SYS_ADMIN"), "fail"),
    "an element that cannot be judged": (
        CAPABILITIES,
        adding("BPF"),
        adding("BPF").replace("[{name: a", "[{name: b}, {name: a"),
        "fail",
    ),
    "behind a precondition": (
        GUARDED,
        "spec: {containers: [{name: a, image: bad}]}",
        "spec: {containers: [{name: a, image: bad}, {name: b, image: bad}]}",
        "fail",
    ),
    "behind a hundred others": (
        CAPABILITIES,
        f"spec: {{containers: [{MANY}]}}",
        f"spec: {{containers: [{MANY}, {{name: z}}]}}",
        "fail",
    ),
}


@pytest.mark.parametrize("rule, old, new, result", OTHERS.values(), ids=list(OTHERS))
def test_what_a_place_is(rule, old, new, result):
    document = policy(rule, validationFailureAction="Enforce")
    assert updated(document, workload(pod=old), workload(pod=new)).status == result


def sized(replicas, memory="1Gi"):
    limited = f"spec: {{containers: [{{name: a, resources: {{limits: {{memory: {memory}}}}}}}]}}"
    deployment = workload("Deployment", limited)
    return deployment | {"spec": deployment["spec"] | {"replicas": replicas}}


ON_DEPLOYMENTS = "match: {any: [{resources: {kinds: [Deployment]}}]}\n"
REPLICAS, MEMORY = "{{ request.object.spec.replicas }}", "{{ element.resources.limits.memory }}"
AMOUNTS = {  # name: (rule, the old object, a better one, a worse one)
    "at most, by pattern": (
        ON_DEPLOYMENTS + "validate: {pattern: {spec: {replicas: '<=3'}}}",
        [5],
        [4],
        [50],
    ),
    "at most, by deny": (ON_DEPLOYMENTS + deny(REPLICAS, "GreaterThan", 3), [5], [4], [50]),
    "at least": (ON_DEPLOYMENTS + deny(REPLICAS, "LessThan", 5), [2], [3], [1]),
    "memory, by pattern": (
        "validate: {pattern: {spec: {containers: [{resources: {limits: {memory: '<=1Gi'}}}]}}}",
        *([1, amount] for amount in ("4Gi", "2048Mi", "1Ti")),
    ),
    "memory, in a loop": (
        LOOP.format(json.dumps(holds(MEMORY, "GreaterThan", "1Gi"))),
        *([1, amount] for amount in ("4Gi", "2048Mi", "1Ti")),
    ),
}


@pytest.mark.parametrize("rule, old, better, worse", AMOUNTS.values(), ids=list(AMOUNTS))
def test_an_amount_may_only_get_better(rule, old, better, worse):
    document = policy(rule, validationFailureAction="Enforce")
    results = [updated(document, sized(*old), sized(*new)).status for new in (old, better, worse)]
    assert results == ["skip", "skip", "fail"]


@pytest.mark.parametrize(
    "key", ["contains(to_string(request.object), 'nginx')", "request.userInfo.username != 'a'"]
)
def test_a_finalizer_goes_whatever_the_condition_reads(key):
    document = enforcing(either(holds(f"{{{{ {key} }}}}")))
    assert updated(document, workload(finalizers=["a"]), workload(finalizers=[])).status == "skip"


@pytest.mark.parametrize("allows", [True, False])
@pytest.mark.parametrize("kept, result", [("backup", "skip"), ("other", "fail")])
def test_an_old_violation_does_not_let_a_guarded_finalizer_go(allows, kept, result):
    check = either(
        holds("{{ request.object.metadata.labels.team || '' }}", value=""),
        holds("backup", "AnyNotIn", "{{ request.object.metadata.finalizers }}"),
    )
    document = enforcing(check | {"allowExistingViolations": allows})
    assert (
        updated(document, workload(finalizers=["other", "backup"]), workload(finalizers=[kept])).status
        == result
    )


@pytest.mark.parametrize("name", ["pattern", "podSecurity", "deny on values", "loop with deny"])
def test_ephemeral_containers_on_an_apiserver(guarded_cluster, name):
    cluster, url = (
        guarded_cluster.cluster,
        f"/api/v1/namespaces/default/pods/{(pod := name.lower().replace(' ', '-'))}",
    )
    guarded_cluster.roll_back()
    created = cluster.request("POST", url.rpartition("/")[0], pod_of("Ab") | {"metadata": {"name": pod}})
    assert created.status == 201, created.body
    guarded_cluster.publish(enforcing(CHECKS[name]))

    def debug(with_name):
        current = cluster.request("GET", url).body
        current["spec"].setdefault("ephemeralContainers", []).append(container(with_name))
        return cluster.request("PUT", f"{url}/ephemeralcontainers", current)

    refused = debug("C")
    assert (refused.status, "[p/r]" in refused.body["message"]) == (403, True)
    assert debug("d").status == 200
    assert "labeled" in cluster.kubectl("label", "pod", pod, "a=b").stdout
