"""`match`, `exclude` and autogen: which rule meets which request."""

import json
import random

import pytest

from admission.cluster.queries import BINDINGS, NAMESPACES, Roles
from admission.documents.yaml import load_value
from admission.offline.context import Setting
from admission.offline.formats import UserInfo, Values
from tests.admission.policies.kyverno.policies import (
    kyverno_verdicts,
    our_verdicts,
    policy,
    statuses,
    workload,
)
from tests.support.engine import Answers, release_of, validate

DENY = "validate: {deny: {}}"
NO_AUTOGEN = {"annotations": {"pod-policies.kyverno.io/autogen-controllers": "none"}}
DEV = {"username": "system:serviceaccount:ci:builder", "groups": ["developers"]}
ROLES = {"roles": ["shop:editor"], "clusterRoles": ["view"]}
ROLES_QUERY = Roles(DEV["username"], ("developers",))
WEB = workload(labels={"app.example/tier": "front"}, annotations={"owner": "team-a"})


def pods(fields="", **others):
    return json.dumps({"resources": {"kinds": ["Pod"], **load_value(f"{{{fields}}}")}, **others})


def subject(kind, name, **fields):
    return pods(subjects=[{"kind": kind, "name": name, **fields}])


MATCHES = {  # name: (match, exclude, whether the pod `web` in `shop` matches)
    "flat form": (pods(), "{}", True),
    "another kind": ("{resources: {kinds: [Service]}}", "{}", False),
    "every kind": ("{resources: {kinds: ['*']}}", "{}", True),
    "version": ("{resources: {kinds: [v1/Pod]}}", "{}", True),
    "any version": ("{resources: {kinds: ['*/Pod']}}", "{}", True),
    "another group": ("{resources: {kinds: [apps/v1/Pod]}}", "{}", False),
    "subresource": ("{resources: {kinds: [Pod/status]}}", "{}", False),
    "names": (pods("names: [db, 'w?b']"), "{}", True),
    "name": (pods("name: db*"), "{}", False),
    "namespaces": (pods("namespaces: [sh*]"), "{}", True),
    "other namespaces": (pods("namespaces: [bank]"), "{}", False),
    "operations": (pods("operations: [UPDATE]"), "{}", False),
    "annotations": (pods("annotations: {'own*': 'team-?'}"), "{}", True),
    "wildcard label": (pods("selector: {matchLabels: {'app.example/*': '*'}}"), "{}", True),
    "label expression": (pods("selector: {matchExpressions: [{key: a, operator: Exists}]}"), "{}", False),
    "namespace's labels": (pods("namespaceSelector: {matchLabels: {env: prod}}"), "{}", True),
    "other labels": (pods("namespaceSelector: {matchLabels: {env: dev}}"), "{}", False),
    "service account": (subject("ServiceAccount", "build*", namespace="ci"), "{}", True),
    "group": (subject("Group", "dev*"), "{}", True),
    "a group is no user": (subject("User", "developers"), "{}", False),
    "role": (pods(roles=["shop:editor"]), "{}", True),
    "role and cluster role": (pods(roles=["shop:editor"], clusterRoles=["admin"]), "{}", False),
    "any": (f"{{any: [{pods('names: [db]')}, {pods('names: [web]')}]}}", "{}", True),
    "fields of two filters": (
        f"{{any: [{pods('names: [db]')}, {pods('names: [web], namespaces: [bank]')}]}}",
        "{}",
        False,
    ),
    "all": (f"{{all: [{pods()}, {{resources: {{namespaces: [bank]}}}}]}}", "{}", False),
    "excluded": (pods(), "{any: [{resources: {namespaces: [bank]}}, {clusterRoles: [view]}]}", False),
    "excluded in part": (pods(), "{all: [{resources: {namespaces: [bank]}}, {clusterRoles: [view]}]}", True),
    "an export's empty filters": (f"{{any: [{pods()}], resources: {{}}}}", "{resources: {}}", True),
}


def cluster():
    return Answers({ROLES_QUERY: ROLES}, {"shop": {"env": "prod"}})


@pytest.mark.parametrize("match, exclude, matches", MATCHES.values(), ids=list(MATCHES))
def test_match(match, exclude, matches):
    release = release_of(policy(f"match: {match}\nexclude: {exclude}\n{DENY}"))
    assert statuses(validate(release, WEB, cluster(), userInfo=DEV)) == ({"r": "fail"} if matches else {})


@pytest.mark.parametrize(
    "match, reads, needs_user",
    [
        (pods("namespaces: [shop], operations: [CREATE]"), set(), False),
        (pods("namespaceSelector: {matchLabels: {env: prod}}"), {NAMESPACES}, False),
        (subject("Group", "developers"), set(), True),
        (pods(clusterRoles=["view"]), BINDINGS, True),
    ],
)
def test_a_rule_declares_what_matching_needs(match, reads, needs_user):
    rule = release_of(policy(f"match: {match}\n{DENY}")).steps[0].program.rules[0]
    assert (rule.reads, rule.needs_user, rule.background) == (reads, needs_user, not needs_user)
    assert (rule.match is None) == (not reads and not needs_user)


def test_roles_are_looked_up_only_once_the_rest_matches():
    answers = cluster()
    validate(
        release_of(policy(f"match: {pods('names: [db]', roles=['a:b'])}\n{DENY}")), WEB, answers, userInfo=DEV
    )
    assert answers.asked == []


@pytest.mark.parametrize(
    "kind, body, operation, subresource, matches",
    [
        ("Pod", DENY, "DELETE", "", True),
        ("Pod", "validate: {pattern: {a: b}}", "DELETE", "", False),
        ("Pod", "mutate: {patchStrategicMerge: {a: b}}", "DELETE", "", False),
        ("Pod", DENY, "UPDATE", "ephemeralcontainers", True),
        ("*", DENY, "UPDATE", "ephemeralcontainers", True),
        ("Pod", DENY, "UPDATE", "status", False),
        ("Pod", DENY, "CONNECT", "exec", False),
        ("Pod/exec", DENY, "CONNECT", "exec", True),
        ("Pod.exec", DENY, "CONNECT", "exec", True),
        ("v1/Pod/*", DENY, "CONNECT", "exec", True),
        ("*/status", DENY, "UPDATE", "status", True),
    ],
)
def test_operations_and_subresources(kind, body, operation, subresource, matches):
    rule = (
        release_of(policy(f"match: {{resources: {{kinds: ['{kind}']}}}}\n{body}")).steps[0].program.rules[0]
    )
    route = validate(release_of(), WEB, operation=operation, subResource=subresource).review.route
    assert any(target.accepts(route) for target in rule.targets) == matches


BOTH = ["r", "autogen-r", "autogen-cronjob-r"]
AUTOGEN = {  # name: (rules, the annotation, the rules that run)
    "by default": ([DENY], None, BOTH),
    "all": ([DENY], "all", BOTH),
    "none": ([DENY], "none", ["r"]),
    "some": ([DENY], "Deployment,Job", ["r", "autogen-r"]),
    "only CronJob": ([DENY], "CronJob", ["r", "autogen-cronjob-r"]),
    "names in another rule": ([DENY, f"match: {pods('names: [a]')}\n{DENY}"], None, ["r", "r1"]),
    "mixed kinds": ([f"match: {{resources: {{kinds: [Pod, Service]}}}}\n{DENY}"], None, ["r"]),
    "a subresource": (
        [DENY, f"match: {{resources: {{kinds: [Pod/exec]}}}}\n{DENY}"],
        None,
        ["r", "r1", *BOTH[1:]],
    ),
    "a JSON patch": ([DENY, "mutate: {patchesJson6902: '[]'}"], None, ["r", "r1"]),
    "stored by an old Kyverno": ([DENY, f"name: autogen-r\n{DENY}"], None, BOTH),
    "a long name": ([f"name: {'n' * 60}\n{DENY}"], "Job", ["n" * 60, "autogen-" + "n" * 55]),
}


@pytest.mark.parametrize("rules, annotation, names", AUTOGEN.values(), ids=list(AUTOGEN))
def test_autogen(rules, annotation, names):
    annotations = {"pod-policies.kyverno.io/autogen-controllers": annotation} if annotation else {}
    program = release_of(policy(*rules, metadata={"annotations": annotations})).steps[0].program
    assert [rule.name for rule in program.rules] == names


FIELDS = {
    "kinds": [["Pod"], ["Pod"], ["*"], ["v1/Pod"], ["Namespace"], ["apps/*/Deployment", "Node"], ["*Job"]],
    "names": [["web*"], ["?b-*", "shop"]],
    "namespaces": [["shop"], ["b*"], ["*"]],
    "operations": [["CREATE"], ["UPDATE", "DELETE"]],
    "annotations": [{"owner": "*"}, {"*": "b"}],
    "selector": [
        {"matchLabels": {"tier": "f*"}},
        {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]},
    ],
    "namespaceSelector": [
        {"matchLabels": {"env": "prod"}},
        {"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["prod"]}]},
    ],
}
USERS = {
    "subjects": [[{"kind": "Group", "name": "dev*"}], [{"kind": "User", "name": "someone"}]],
    "roles": [["shop:editor"], ["shop:*"]],
    "clusterRoles": [["view", "admin"], ["admin"]],
}


def random_block(rng, with_kinds):
    def one():
        chosen = [field for field in FIELDS if rng.random() < 0.2 or (field == "kinds" and with_kinds)]
        users = {field: rng.choice(values) for field, values in USERS.items() if rng.random() < 0.1}
        return {
            "resources": {field: rng.choice(FIELDS[field]) for field in chosen or ["namespaces"]},
            **users,
        }

    form = rng.choice(["any", "any", "all", None])
    return {form: [one() for _ in range(rng.randint(1, 2))]} if form else one()


def random_policies(seed, count):
    rng = random.Random(seed)
    for number in range(count):
        blocks = {"match": random_block(rng, True)} | (
            {"exclude": random_block(rng, False)} if number % 2 else {}
        )
        if "exclude" in blocks and "resources" in blocks["match"]:
            blocks["match"] = {"all": [blocks["match"]]}  # Kyverno refuses some flat matches beside `any`
        rule = json.dumps(blocks | {"validate": {"deny": {}}})
        # Kyverno's extended rules also match whatever other kinds stand beside Pod.
        only_pods = not any(json.dumps(kinds) in rule for kinds in FIELDS["kinds"][2:])
        yield policy(rule, name=f"c{number}", metadata={} if only_pods else NO_AUTOGEN, background=False)


RESOURCES = [
    workload(name="web-1", labels={"tier": "front"}, annotations={"owner": "a"}),
    workload(name="db-1", namespace="bank", annotations={"x": "b"}),
    workload("Deployment", name="web-2", labels={"tier": "back"}),
    workload("CronJob", name="db-2", namespace="bank"),
    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"env": "prod"}}},
]
VALUES = {
    "namespaceSelector": [
        {"name": "shop", "labels": {"env": "prod"}},
        {"name": "bank", "labels": {"env": "dev"}},
    ]
}


@pytest.mark.servers
@pytest.mark.parametrize("user", [{"userInfo": DEV, **ROLES}, None], ids=["a user", "no user"])
def test_kyverno_matches_the_same(kyverno, tmp_path, user):
    policies, head = list(random_policies(3, 100)), {"apiVersion": "cli.kyverno.io/v1alpha1"}
    files = {"values_file": [{**head, "kind": "Values", **VALUES}]}
    files |= {"userinfo": [{**head, "kind": "UserInfo", **user}]} if user else {}
    ours = our_verdicts(
        policies, RESOURCES, Setting(Values.model_validate(VALUES), UserInfo.model_validate(user or {}))
    )
    assert len(ours) > 50
    assert ours == kyverno_verdicts(kyverno, tmp_path, policies, RESOURCES, **files)
