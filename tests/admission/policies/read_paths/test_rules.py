"""The paths that a rule reads: no fewer than it does, and no more than can be told."""

import pytest

from admission.kube.read_paths import ANYTHING, ITEM, ReadPaths, in_objects
from admission.values import format_path
from tests.support.engine import chain, release_of

CONTAINERS = "request.object.spec.containers"
PODS = {
    "resourceRules": [
        {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    ]
}


def classic(kinds=("Pod",), match=None, **rule):
    rule = {"name": "r", "match": {"resources": {"kinds": list(kinds), **(match or {})}}, **rule}
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": "p"},
        "spec": {"rules": [rule]},
    }


def native(kind, **spec):
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": "p"},
        "spec": {"matchConstraints": PODS, **spec},
    }


def deny(key, **rest):
    return {"deny": {"conditions": {"all": [{"key": key, "operator": "Equals", "value": "x"}]}}, **rest}


def checking(expression, **variables):
    listed = [{"name": name, "expression": text} for name, text in variables.items()]
    return native("ValidatingAdmissionPolicy", variables=listed, validations=[{"expression": expression}])


def patching(expression, kind="JSONPatch"):
    field = "jsonPatch" if kind == "JSONPatch" else "applyConfiguration"
    return native(
        "MutatingAdmissionPolicy", mutations=[{"patchType": kind, field: {"expression": expression}}]
    )


def shown(patterns):
    """Of the new object. `[]` is a list's items."""
    return sorted(
        format_path(one[1:]).replace("[[]]", "[]") or "all"
        for one in patterns
        if one[:1] in ((), ("object",))
    )


def variable(name, **spec):
    return {"name": name, "variable": spec}


CASES = {  # name: (policy, values read, places written)
    "pattern": (classic(validate={"pattern": {"spec": {"containers": [{"=(image)": "!*:latest", "X(command)": "null"}]}}}), ["spec.containers[].image", "spec.containers[].name"], []),
    "wildcard key": (classic(validate={"pattern": {"metadata": {"annotations": {"=(a.io/?*)": "x"}}}}), ["metadata.annotations[a.io/*]"], []),
    "computed key": (classic(validate={"pattern": {"metadata": {"{{request.name}}": "x"}}}), ["metadata"], []),
    "selector": (classic(match={"selector": {"matchLabels": {"tier": "db"}}}, validate=deny("x")), ["metadata.labels.tier"], []),
    "message": (classic(validate=deny("x", message="{{request.object.spec.nodeName}}")), ["spec.nodeName"], []),
    "projection": (classic(validate=deny(f"{{{{ {CONTAINERS}[?name == 'a'].image | [0] }}}}")), ["spec.containers[].image"], []),
    "length": (classic(validate=deny(f"{{{{ length({CONTAINERS}) }}}}")), [], []),
    "function": (classic(validate=deny(f"{{{{ to_string({CONTAINERS}) }}}}")), ["spec.containers"], []),
    "context": (classic(context=[variable("s", jmesPath="request.object.spec")], validate=deny("{{s.hostPID}}")), ["spec.hostPID"], []),
    "position": (classic(validate={"foreach": [{"list": CONTAINERS, **deny(f"{{{{ {CONTAINERS}[{{{{elementIndex}}}}].image }}}}")}]}), ["spec.containers[].image"], []),
    "false position": (classic(validate={"foreach": [{"list": CONTAINERS, "context": [variable("elementIndex", value="0].env[0")], **deny(f"{{{{ {CONTAINERS}[{{{{elementIndex}}}}].value }}}}")}]}), ["all"], []),
    "computed expression": (classic(validate=deny("{{ request.object.metadata.labels.{{request.name}} }}")), ["all"], []),
    "expanded again": (classic(context=[{"name": "c", "configMap": {"name": "c"}}], validate=deny("is {{c.data.x}}")), ["all"], []),
    "braces from a reference": (classic(validate={"pattern": {"a": "{", "b": "$(./../a){request.object.data}}"}}), ["a", "b", "data"], []),
    "lookup": (classic(context=[{"name": "c", "apiCall": {"urlPath": "/api/v1/nodes/{{request.object.spec.nodeName}}", "jmesPath": "spec"}}], validate=deny("{{c}}")), ["spec.nodeName"], []),
    "merge": (classic(mutate={"patchStrategicMerge": {"metadata": {"labels": {"a": "b", "+(c)": "d"}}}}), [], ["metadata.labels.a"]),
    "merge that copies": (classic(mutate={"patchStrategicMerge": {"metadata": {"labels": {"a": "{{request.object.data.key}}"}}}}), ["data.key"], ["metadata.labels.a"]),
    "merge with a condition": (classic(mutate={"patchStrategicMerge": {"data": {"(key)": "a*", "b": "c"}}}), ["data.key"], ["data.b"]),
    "json patch": (classic(mutate={"patchesJson6902": '[{"op": "copy", "from": "/data/a", "path": "/b/0"}]'}), ["data.a"], ["b.*", "data.a"]),
    "json patch with a variable": (classic(mutate={"patchesJson6902": '[{"op": "add", "path": "/a", "value": "{{request.name}}"}]'}), ["all"], ["all"]),
    "assertion": (classic(validate={"assert": {"object": {"spec": {"~.containers": {"(starts_with(image, 'a'))": True}}}}}), ["spec.containers.*.image"], []),
    "generate": (classic(generate={"apiVersion": "v1", "kind": "ConfigMap", "name": "c", "namespace": "n", "data": {"data": {"a": "{{request.object.spec.nodeName}}"}}}), ["spec.nodeName"], []),
    "cel in a rule": (classic(validate={"cel": {"expressions": [{"expression": "object.spec.hostPID"}]}}), ["spec.hostPID"], []),
    "cel loop": (checking("variables.all.all(c, c.?image.orValue('').endsWith('x'))", all="object.spec.containers + object.spec.?initContainers.orValue([])"), ["spec.containers[].image", "spec.initContainers[].image"], []),
    "cel has": (checking("has(object.data.a) && 'b' in object.data && size(object.data) < 9 && object.data.all(k, k != 'c')"), [], []),
    "cel values": (checking("object.data.all(k, v, v.startsWith('a'))"), ["data.*"], []),
    "cel computed key": (checking("object.data[request.name].startsWith('a')"), ["data.*"], []),
    "cel through request": (checking("cel.bind(r, request, r.object.data.a.startsWith('a'))"), ["data.a"], []),
    "cel configuration": (patching("has(object.spec.a) ? Object{} : Object{metadata: Object.metadata{labels: {'a': object.spec.b}}}", "ApplyConfiguration"), ["spec.b"], ["metadata.labels.a"]),
    "cel patch": (patching("has(object.a) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels/' + request.name, value: 'x'}]"), [], ["metadata.labels"]),
    "cel patch that tests": (patching("[JSONPatch{op: 'te' + 'st', path: '/data/a', value: 'x'}]"), ["data.a"], ["data.a"]),
    "cel patch from elsewhere": (patching("object.spec.patches"), ["all"], ["all"]),
}  # fmt: skip


@pytest.mark.parametrize(("policy", "values", "written"), CASES.values(), ids=list(CASES))
def test_paths(policy, values, written):
    paths = release_of(policy).rules[0][1].paths
    assert (shown(paths.values), shown(paths.written)) == (values, written)


def test_a_loop_reads_only_what_its_body_does():
    loop = {"list": "request.object.spec.[initContainers, containers][]", **deny("{{element.image}}")}
    rules = {rule.name: rule.paths for _, rule in release_of(classic(validate={"foreach": [loop]})).rules}
    container = ("spec", "containers", 0)
    assert rules["r"].can_reveal(("oldObject", *container, "image"))
    assert not rules["r"].notices(("object", *container, "resources"))
    assert not rules["r"].notices(("object", *container, "env", 0, "value"))
    assert rules["autogen-r"].can_reveal(("object", "spec", "template", *container, "image"))
    assert not rules["autogen-r"].notices(("object", "spec", "replicas"))


@pytest.mark.parametrize(
    ("expression", "reveals", "notices"),
    [("has(object.data.a)", False, True), ("size(object.data) > 1", False, True), ("size(object.data.a) > 1", True, True), ("object.data.a == 'x'", True, True), ("object.data.b == 'x'", False, False)],
)  # fmt: skip
def test_a_key_is_not_its_value(expression, reveals, notices):
    paths, path = release_of(checking(expression)).rules[0][1].paths, ("object", "data", "a")
    assert (paths.can_reveal(path), paths.notices(path)) == (reveals, notices)


def test_a_chains_scope_adds_to_its_steps():
    scope = {
        "objectSelector": {"matchLabels": {"a": "b"}},
        "matchConditions": [{"name": "c", "expression": "object.spec.c"}],
    }
    [(_, rule)] = release_of(checking("true"), chain({"policy": "p"}, scope=scope)).rules
    assert shown(rule.paths.values) == ["metadata.labels.a", "spec.c"]


def test_variables_that_double_are_traced_in_bounded_space():
    variables = {"v0": "object.data"} | {
        f"v{i + 1}": f"{{'a': variables.v{i}, 'b': variables.v{i}}}" for i in range(60)
    }
    assert shown(release_of(checking("has(variables.v60.a)", **variables)).rules[0][1].paths.values) == [
        "data"
    ]


def test_patterns():
    paths = in_objects("spec.containers[].image", "metadata.labels[a.io/*]")
    assert paths.notices(("oldObject", "spec", "containers", 3))
    assert paths.notices(("object", "metadata", "labels", "a.io/b"))
    assert not paths.notices(("object", "metadata", "labels", "b.io/b"))
    assert not paths.notices(("object", "spec", "containers", ITEM, "name"))
    assert ANYTHING.can_reveal(("userInfo", "extra"))
    written = ReadPaths(written=frozenset({("object", "data")}))
    assert (written.depends_on(("object", "data", "a")), written.can_reveal(("object", "data", "a"))) == (
        True,
        False,
    )
