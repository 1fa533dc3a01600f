"""The same native policies and objects give the same verdicts, messages and objects as in a kube-apiserver.

Each case has a namespace of its own. Gatehouse's engine looks params and rights up in the same cluster.
"""

import re
from dataclasses import dataclass, field

import pytest

from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.engine.decide import admit
from admission.engine.reply import response, warnings
from admission.kube.manifest_review import manifest_review
from devtools.controlplane import MUTATING_ADMISSION_POLICY
from devtools.process import wait_until
from tests.admission.policies.cel.support import binding, named, native_mutator, native_validator, rules
from tests.support.engine import pod, release_of

pytestmark = pytest.mark.servers

CONFIG_MAPS = {"apiVersion": "v1", "kind": "ConfigMap"}
PARAMS = {"one": {"limit": "1"}, "three": {"limit": "3"}}
USER = {"username": "dev", "groups": ["developers", "system:authenticated"]}
POD_SPEC = {
    "containers": [
        {"name": "app", "image": "nginx:1.27", "env": [{"name": "A", "value": "1"}]},
        {"name": "log", "image": "busybox:0"},
    ]
}


@dataclass
class Case:
    policy: dict
    expected: str
    """`allowed`, `warned`, `denied`, `changed`, or `refused` where only the wording of an error differs."""
    binding: dict = field(default_factory=dict)


def worded(expression, **more):
    return {"expression": "false", "message": "plain", "messageExpression": expression, **more}


def within_limit(**spec):
    check = "size(object.spec.containers) <= int(params.data.limit)"
    message = "'the limit is ' + string(params.data.limit)"
    return native_validator(
        {"expression": check, "messageExpression": message}, paramKind=CONFIG_MAPS, **spec
    )


def param(action="Deny", **ref):
    return {"paramRef": {"parameterNotFoundAction": action, **ref}}


def patch(*operations):
    return f"[{', '.join(f'JSONPatch{{{operation}}}' for operation in operations)}]"


def labelled(value):
    return f"Object{{metadata: Object.metadata{{labels: {{'set': {value}}}}}}}"


BROKEN = "object.spec.missing == 1"
EVERY_PARAM = {"matchLabels": {"param": "yes"}}
CASES = {
    "true": Case(native_validator("object.metadata.name == 'web'"), "allowed"),
    "no message": Case(native_validator("  object.metadata.name == 'db'\n"), "denied"),
    "message": Case(native_validator({"expression": "false", "message": "no pods"}), "denied"),
    **{
        f"reason {reason}": Case(native_validator({"expression": "false", "reason": reason}), "denied")
        for reason in ("Forbidden", "Invalid", "RequestEntityTooLarge")
    },
    "message expression": Case(native_validator(worded("' no ' + string(object.metadata.name)")), "denied"),
    "broken message expression": Case(native_validator(worded("string(object.missing)")), "denied"),
    "blank message expression": Case(native_validator(worded("' '")), "denied"),
    "message expression of two lines": Case(native_validator(worded(r"'a\nb'")), "denied"),
    "error": Case(native_validator(BROKEN), "denied"),
    "ignored error": Case(native_validator(BROKEN, failurePolicy="Ignore"), "allowed"),
    "failure after ignored error": Case(native_validator(BROKEN, "false", failurePolicy="Ignore"), "denied"),
    "unread variable": Case(native_validator("true", variables=named(bad=BROKEN)), "allowed"),
    "broken variable": Case(native_validator("variables.bad", variables=named(bad=BROKEN)), "denied"),
    "chained variables": Case(
        native_validator(
            "variables.n < 2", variables=named(all="object.spec.containers", n="size(variables.all)")
        ),
        "denied",
    ),
    "false condition": Case(native_validator("false", matchConditions=named(a=BROKEN, b="false")), "allowed"),
    "broken condition": Case(native_validator("true", matchConditions=named(a="true", b=BROKEN)), "denied"),
    "request": Case(
        native_validator(worded("request.operation + request.userInfo.username + request.resource.resource")),
        "denied",
    ),
    "old object": Case(native_validator("oldObject == null"), "allowed"),
    "namespace": Case(native_validator(worded("string(namespaceObject.metadata.labels['case'])")), "denied"),
    "warn": Case(native_validator("false", "1 > 2"), "warned", {"validationActions": ["Warn", "Audit"]}),
    "audit": Case(native_validator("false"), "allowed", {"validationActions": ["Audit"]}),
    "other operation": Case(
        native_validator("false", matchConstraints=rules(operations=["DELETE"])), "allowed"
    ),
    "excluded": Case(
        native_validator("false", matchConstraints=rules(excludeResourceRules=rules()["resourceRules"])),
        "allowed",
    ),
    "unselected object": Case(
        native_validator("false", matchConstraints=rules(objectSelector={"matchLabels": {"app": "db"}})),
        "allowed",
    ),
    "param that allows": Case(within_limit(), "allowed", param(name="three")),
    "param that denies": Case(within_limit(), "denied", param(name="one")),
    "selected params": Case(within_limit(), "denied", param(selector=EVERY_PARAM)),
    "missing param": Case(within_limit(), "refused", param(name="none")),
    "missing param allowed": Case(within_limit(), "allowed", param("Allow", name="none")),
    "missing param ignored": Case(within_limit(failurePolicy="Ignore"), "allowed", param(name="none")),
    "no param ref": Case(native_validator("params != null", paramKind=CONFIG_MAPS), "denied"),
    "authorized": Case(native_validator("authorizer.requestResource.check('create').allowed()"), "allowed"),
    "not authorized": Case(
        native_validator("authorizer.group('').resource('secrets').namespace('x').check('get').allowed()"),
        "denied",
    ),
    "authorized path": Case(
        native_validator("authorizer.path('/version').check('get').allowed()"), "allowed"
    ),
    "service account": Case(
        native_validator(
            "authorizer.serviceAccount('a', 'b').group('').resource('pods').check('create').allowed()"
        ),
        "denied",
    ),
    "label": Case(native_mutator(labelled("string(object.metadata.name)")), "changed"),
    "merge by key": Case(
        native_mutator(
            """Object{spec: Object.spec{containers: [Object.spec.containers{
                name: 'app', env: [Object.spec.containers.env{name: 'B', value: '2'}]}]}}"""
        ),
        "changed",
    ),
    "atomic list": Case(
        native_mutator(
            "Object{spec: Object.spec{tolerations: [Object.spec.tolerations{operator: 'Exists'}]}}"
        ),
        "refused",
    ),
    "variables after a mutation": Case(
        native_mutator(
            "Object{spec: Object.spec{hostname: 'a' + string(variables.host)}}",
            labelled("string(variables.host)"),
            variables=named(host="object.spec.?hostname.orValue('b')"),
        ),
        "changed",
    ),
    "each param mutates": Case(
        native_mutator(
            "Object{metadata: Object.metadata{labels: {string(params.metadata.name): string(params.data.limit)}}}",
            paramKind=CONFIG_MAPS,
        ),
        "changed",
        param(selector=EVERY_PARAM),
    ),
    "unmet condition": Case(native_mutator(labelled("'a'"), matchConditions=named(a="false")), "allowed"),
    "ignored mutation": Case(
        native_mutator(labelled("string(object.missing)"), failurePolicy="Ignore"), "allowed"
    ),
    **{
        name: Case(native_mutator(patch(*operations)), expected)
        for name, expected, *operations in [
            (
                "escaped key",
                "changed",
                "op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('a.b/c'), value: 'd'",
            ),
            ("append", "changed", "op: 'add', path: '/spec/containers/0/env/-', value: {'name': 'B'}"),
            ("remove the last", "changed", "op: 'remove', path: '/spec/containers/-1'"),
            ("replace", "changed", "op: 'replace', path: '/spec/containers/1/image', value: 'busybox:1'"),
            ("replace a missing key", "changed", "op: 'replace', path: '/spec/hostname', value: 'a'"),
            ("copy", "changed", "op: 'copy', from: '/spec/containers/0/env', path: '/spec/containers/1/env'"),
            ("move", "changed", "op: 'move', from: '/spec/containers/1', path: '/spec/containers/0'"),
            ("whole double", "changed", "op: 'add', path: '/spec/activeDeadlineSeconds', value: 5.0"),
            ("missing parent", "refused", "op: 'add', path: '/spec/nodeSelector/a', value: 'b'"),
            ("remove what is missing", "refused", "op: 'remove', path: '/spec/hostname'"),
            (
                "failed test",
                "allowed",
                "op: 'remove', path: '/spec/containers/1'",
                "op: 'test', path: '/kind', value: 'Job'",
            ),
            (
                "passed test",
                "changed",
                "op: 'test', path: '/kind', value: 'Pod'",
                "op: 'remove', path: '/spec/containers/1'",
            ),
        ]
    },
}


def slug(name):
    return re.sub(r"\W+", "-", name.lower())


def documents(name, case):
    policy = case.policy | {"metadata": {"name": slug(name)}}
    here = {"namespaceSelector": {"matchLabels": {"case": slug(name)}}}
    return policy, binding(policy, slug(name), matchResources=here, **case.binding)


def create(plane, collection, body):
    reply = plane.request("POST", collection, body)
    assert reply.status == 201, reply.body


def install(plane, name, case):
    create(plane, "/api/v1/namespaces", {"metadata": {"name": slug(name), "labels": {"case": slug(name)}}})
    for key, data in PARAMS.items() if "paramRef" in case.binding else ():
        config_map = {"metadata": {"name": key, "labels": {"param": "yes"}}, "data": data}
        create(plane, f"/api/v1/namespaces/{slug(name)}/configmaps", config_map)
    for body in documents(name, case):
        plural = f"{body['kind'].lower()}s".replace("policys", "policies")
        create(plane, f"/apis/{body['apiVersion']}/{plural}", body)


def submit(plane, namespace, manifest):
    return plane.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", manifest, user="dev")


def manifest_in(namespace):
    return pod(namespace=namespace, spec=POD_SPEC, labels={"app": "web"})


@pytest.fixture(scope="module")
def plane(new_control_plane):
    plane = new_control_plane(*MUTATING_ADMISSION_POLICY, "--disable-admission-plugins=ServiceAccount")
    plane.kubectl("create", "clusterrole", "pods", "--verb=create", "--resource=pods")
    plane.kubectl("create", "clusterrolebinding", "pods", "--clusterrole=pods", "--user=dev")
    for name, case in CASES.items():
        install(plane, name, case)
    # Policies and params take effect in the order in which they were made, so the last of each kind tells.
    last = {
        "last-check": native_validator(worded("'at-work'"), paramKind=CONFIG_MAPS),
        "last-change": native_mutator(labelled("'at-work'"), paramKind=CONFIG_MAPS),
    }
    for name, policy in last.items():
        install(plane, name, Case(policy, "", param(name="three")))
    wait_until(
        lambda: all("at-work" in str(submit(plane, n, manifest_in(n)).body) for n in last), "the policies"
    )
    return plane


@pytest.fixture(scope="module")
def cluster(plane):
    cluster = open_cluster(Connection(plane.kubeconfig))
    yield cluster
    cluster.close()


def stored(reply):
    return reply.body["metadata"]["labels"], reply.body["spec"]


@pytest.mark.parametrize("name, case", CASES.items(), ids=list(CASES))
def test_the_apiserver_agrees(plane, cluster, name, case):
    manifest = manifest_in(slug(name))
    theirs = submit(plane, slug(name), manifest)
    decisions = admit(release_of(*documents(name, case)), manifest_review(manifest, userInfo=USER), cluster)
    ours = decisions[-1]

    assert ours.allowed == (theirs.status == 201) == (case.expected not in ("denied", "refused")), theirs.body
    if case.expected == "denied":
        outcome = ours.denials[0].outcome
        assert theirs.body["message"].partition("denied request: ")[2] == outcome.violations[0].cause
        if outcome.status == "fail":
            status = response(ours)["status"]
            assert (status["code"], status["reason"]) == (theirs.status, theirs.body["reason"])
    if ours.allowed:
        said = [text.partition("] ")[2] for text in warnings(ours)] if case.expected == "warned" else []
        assert [text.partition("': ")[2] for text in theirs.warnings] == said
        assert bool(said) == (case.expected == "warned")
        assert (ours.object != manifest) == (case.expected == "changed")
        # Where no policy applies, the apiserver adds only its defaults to what we made.
        defaulted = submit(
            plane, "default", ours.object | {"metadata": ours.object["metadata"] | {"namespace": "default"}}
        )
        assert stored(defaulted) == stored(theirs)
