"""What each kind of rule wants written, with no cluster and no database."""

import pytest
from click.testing import CliRunner

from admission.base.errors import Invalid
from admission.cluster.queries import Read
from admission.documents.yaml import dump_value
from admission.kube.review import Origin
from admission.offline.file_cluster import FileCluster
from admission.rule import Mode
from portal.cli.commands.apply import command as apply
from tests.portal.generation.policies import (
    DENY_ALL,
    NAMESPACE,
    classic,
    clone,
    config_map,
    constraints,
    generating,
    labelling,
    manifest,
    rule,
)
from tests.support.engine import Answers, release_of, validate

SHOP = manifest("Namespace", "shop")
ORDER = manifest("ConfigMap", "order", "shop", data={"to": "bank", "list": "a,b"})
OWNED = manifest("Secret", "pull", "base", {"copy": "yes"}, data={"k": "dg=="}, status={})
OWNED["metadata"] |= {"uid": "1", "resourceVersion": "7", "ownerReferences": [{"uid": "2"}]}
CLUSTER = [OWNED, manifest("Secret", "other", "base"), manifest("Secret", "own", "shop"), ORDER]
LABEL = {"patchStrategicMerge": {"metadata": {"labels": {"seen": "{{target.metadata.name}}"}}}}
TO = "{{request.object.data.to}}"
LITERAL = "[{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({'name': 'made'})}]"
ON_MAPS = constraints("configmaps")
OUTSIDE = "a policy in the namespace 'shop' may not write outside it"


def making(generate, **spec):
    return classic(rule(generate=generate), **spec)


def on_order(namespace="", **body):
    return classic(rule(kind="ConfigMap", **body), namespace=namespace)


def editing(namespace="", **target):
    return on_order(
        namespace, mutate={"targets": [{"apiVersion": "v1", "kind": "Secret", **target}], **LABEL}
    )


def looping(**fields):
    return on_order(generate={"foreach": [{"list": "split(request.object.data.list, ',')", **fields}]})


def outcome_of(policy, trigger):
    (result,) = validate(release_of(policy), trigger, FileCluster(CLUSTER)).results
    return result.outcome


NOT_A = {"all": [{"key": "{{element}}", "operator": "NotEquals", "value": "a"}]}
IS_OWN = {"all": [{"key": "{{target.metadata.name}}", "operator": "Equals", "value": "own"}]}
LISTED = {"namespace": "base", "kinds": ["Secret"], "selector": {"matchLabels": {"copy": "y*"}}}
PLACES = {  # name: (policy, trigger, the places written)
    "data": (making(DENY_ALL), SHOP, ["networkpolicies shop/deny"]),
    "a built-in kind needs no version": (
        making(DENY_ALL | {"apiVersion": ""}),
        SHOP,
        ["networkpolicies shop/deny"],
    ),
    "a kind with no namespace": (
        making({"kind": "ClusterRole", "name": "r", "namespace": "x"}),
        SHOP,
        ["clusterroles r"],
    ),
    "clone list": (making({"namespace": NAMESPACE, "cloneList": LISTED}), SHOP, ["secrets shop/pull"]),
    "a source is not its own clone": (making(clone("base")), manifest("Namespace", "base"), []),
    "loop": (looping(**config_map("{{element}}", "x")), ORDER, ["configmaps x/a", "configmaps x/b"]),
    "loop with preconditions": (
        looping(**config_map("{{element}}", "x"), preconditions=NOT_A),
        ORDER,
        ["configmaps x/b"],
    ),
    "a Policy's own namespace": (
        on_order("shop", generate=config_map(namespace="")),
        ORDER,
        ["configmaps shop/settings"],
    ),
    "CEL": (generating(f"generator.Apply(object.metadata.name, {LITERAL})"), SHOP, ["configmaps shop/made"]),
    "CEL at home": (
        generating(f"generator.Apply({LITERAL})", ON_MAPS, namespace="shop"),
        ORDER,
        ["configmaps shop/made"],
    ),
    "target by name": (editing(namespace="", name="pull"), ORDER, ["secrets base/pull"]),
    "targets by wildcard": (editing(name="o*"), ORDER, ["secrets base/other", "secrets shop/own"]),
    "targets by label": (editing(selector={"matchLabels": {"copy": "yes"}}), ORDER, ["secrets base/pull"]),
    "targets by precondition": (editing(preconditions=IS_OWN), ORDER, ["secrets shop/own"]),
    "targets in any version": (editing(apiVersion="*", name="pull"), ORDER, ["secrets base/pull"]),
    "a Policy's targets": (editing("shop"), ORDER, ["secrets shop/own"]),
    "CEL targets": (
        labelling(
            ON_MAPS,
            targetMatchConstraints=constraints("secrets", objectSelector={"matchLabels": {"copy": "yes"}}),
        ),
        ORDER,
        ["secrets base/pull"],
    ),
    "namespaced CEL targets": (
        labelling(ON_MAPS, namespace="shop", targetMatchConstraints=constraints("secrets")),
        ORDER,
        ["secrets shop/own"],
    ),
}


@pytest.mark.parametrize("policy, trigger, places", PLACES.values(), ids=list(PLACES))
def test_places(policy, trigger, places):
    assert list(map(str, outcome_of(policy, trigger).places)) == places


@pytest.mark.parametrize(
    "policy",
    [
        making(clone("base")),
        generating("generator.Apply('shop', [resource.Get('v1', 'secrets', 'base', 'pull')])"),
    ],
    ids=["classic", "CEL"],
)
def test_a_clone_leaves_behind_what_belongs_to_its_source(policy):
    (wanted,) = outcome_of(policy, SHOP).wanted
    assert wanted.object == manifest("Secret", "pull", "shop", {"copy": "yes"}, data={"k": "dg=="})
    assert str(wanted.source) == "secrets base/pull"


NUMBERS = {"labels": {"n": "{{ length('ab') }}"}, "annotations": {"yes": "{{ `true` }}"}}
AS_TEXT = {"labels": {"n": "2"}, "annotations": {"yes": "true"}}


def test_a_number_is_text_where_kubernetes_takes_only_text():
    pod = {"metadata": NUMBERS, "spec": {"nodeSelector": NUMBERS["labels"]}}
    spec = {"replicas": "{{ `2` }}", "selector": {"matchLabels": NUMBERS["labels"]}, "template": pod}
    deployment = {"kind": "Deployment", "name": "web", "namespace": "shop", "data": {"spec": spec}}
    (made,) = outcome_of(making(deployment), SHOP).wanted
    assert made.object["spec"] == {
        "replicas": 2,
        "selector": {"matchLabels": {"n": "2"}},
        "template": {"metadata": AS_TEXT, "spec": {"nodeSelector": {"n": "2"}}},
    }
    (made,) = outcome_of(making(config_map(data=NUMBERS["labels"])), SHOP).wanted
    assert made.object["data"] == {"n": "2"}
    patch = {"targets": [{"kind": "Secret", "name": "own"}], "patchStrategicMerge": {"metadata": NUMBERS}}
    (edit,) = outcome_of(on_order(mutate=patch), ORDER).edits
    assert edit.after["metadata"] == {"name": "own", "namespace": "shop", **AS_TEXT}


IS_COPIED = {"all": [{"key": "{{target.metadata.labels.copy}}", "operator": "Equals", "value": "yes"}]}
PARTLY = {  # name: (policy, the places written, the error)
    "an element": (
        looping(**config_map("{{ element == 'a' && element || '' }}", "x")),
        ["configmaps x/a"],
        "has no name",
    ),
    "a target": (editing(preconditions=IS_COPIED), ["secrets base/pull"], "may quote a Secret"),
}


@pytest.mark.parametrize("policy, places, error", PARTLY.values(), ids=list(PARTLY))
def test_one_that_fails_holds_up_no_other(policy, places, error):
    outcome = outcome_of(policy, ORDER)
    assert (outcome.status, list(map(str, outcome.places))) == ("error", places)
    assert error in outcome.message


RENAME = '[{"op": "replace", "path": "/metadata/namespace", "value": "bank"}]'
FOREIGN = clone("{{request.object.data.to}}", namespace="shop")
ERRORS = {  # name: (policy, the error for ORDER)
    "a variable leads outside": (on_order("shop", generate=config_map(namespace=TO)), OUTSIDE),
    "a kind with no namespace": (on_order("shop", generate={"kind": "ClusterRole", "name": "r"}), OUTSIDE),
    "its own Namespace": (on_order("shop", generate={"kind": "Namespace", "name": "shop"}), OUTSIDE),
    "CEL leads outside": (
        generating(f"generator.Apply(object.data.to, {LITERAL})", ON_MAPS, namespace="shop"),
        OUTSIDE,
    ),
    "a source outside": (on_order("shop", generate=FOREIGN), "may not read outside it"),
    "a target outside": (
        on_order("shop", mutate={"targets": [{"kind": "Secret", "namespace": TO}], **LABEL}),
        "may not read outside it",
    ),
    "a patch moves its target": (
        on_order(mutate={"targets": [{"kind": "ConfigMap"}], "patchesJson6902": RENAME}),
        "changes the kind, namespace or name of configmaps shop/order",
    ),
    "no namespace": (on_order(generate=config_map(namespace="")), "has no namespace; give it one"),
    "a name that is a path": (on_order(generate=config_map("../x", "shop")), "cannot be the name"),
    "no source": (on_order(generate=clone("base", "gone")), "the Secret base/gone to clone does not exist"),
    "made in any version": (
        on_order(generate=config_map() | {"apiVersion": "example.com/*", "kind": "Widget"}),
        "cannot be made in the version 'example.com/*'",
    ),
    "a target in no version": (editing(apiVersion="apps/*"), "serves no Secret in a version that fits"),
    "no object": (generating("generator.Apply('a', [1])", ON_MAPS), "takes a list of objects"),
}


@pytest.mark.parametrize("policy, message", ERRORS.values(), ids=list(ERRORS))
def test_errors(policy, message):
    outcome = outcome_of(policy, ORDER)
    assert outcome.status == "error"
    assert message in outcome.message


MISTAKES = {
    "no name": (making(DENY_ALL | {"name": ""}), "generate: the field 'name' is missing"),
    "two sources": (making(clone("base", data={})), "data and clone cannot be used together"),
    "misspelt": (making(DENY_ALL | {"synchronise": True}), "did you mean 'synchronize'?"),
    "unknown version": (making({"kind": "Widget", "name": "w"}), "give the apiVersion"),
    "data is text": (making(DENY_ALL | {"data": "x"}), "generate.data: the data is not a map"),
    "another namespace": (
        on_order("shop", generate=config_map(namespace="bank")),
        "may not reach into 'bank'",
    ),
    "a uid": (making(DENY_ALL | {"uid": "1"}), "generate.uid: a rule cannot name an object by its uid"),
    "a target's uid": (editing(uid="1"), "targets[0].uid: a rule cannot name an object by its uid"),
    "any target": (editing(kind="*"), "targets[0].kind: '*' is not one kind"),
    "any CEL target": (labelling(ON_MAPS, targetMatchConstraints=constraints("*")), "name each group"),
}


@pytest.mark.parametrize("policy, message", MISTAKES.values(), ids=list(MISTAKES))
def test_mistakes(policy, message):
    with pytest.raises(Invalid) as raised:
        release_of(policy)
    assert message in str(raised.value)


QUEUED = {  # name: (the step's mode, dry run, whether work follows)
    "whatever validationFailureAction says": (None, False, True),
    "a dry run": (None, True, False),
    "audit": (Mode.AUDIT, False, False),
    "warn": (Mode.WARN, False, False),
}


@pytest.mark.parametrize("mode, dry_run, queued", QUEUED.values(), ids=list(QUEUED))
def test_the_webhook_only_notes_the_trigger(mode, dry_run, queued):
    release, cluster = (
        release_of(making(clone("base"), validationFailureAction="Audit"), mode=mode),
        Answers(),
    )
    decision = validate(release, SHOP, cluster, origin=Origin.APISERVER, uid="request", dryRun=dry_run)
    assert (decision.allowed, bool(cluster.asked)) == (True, mode is not None)
    assert [effect["rule"] for effect in decision.effects] == ["make"] * queued


FORECASTS = {  # name: (policy, the note for ORDER)
    "objects": (looping(**config_map("{{element}}", "x")), "it would write configmaps x/a, configmaps x/b"),
    "changes": (editing(name="pull"), "it would write secrets base/pull"),
    "no source": (
        on_order(generate=clone("base", "gone")),
        "it would write nothing; the Secret base/gone to clone does not exist; create it",
    ),
    "an error": (
        on_order("shop", generate=config_map(namespace=TO)),
        f"what it would write is not known: {OUTSIDE}",
    ),
}


@pytest.mark.parametrize("mode", [Mode.AUDIT, Mode.WARN])
@pytest.mark.parametrize("policy, note", FORECASTS.values(), ids=list(FORECASTS))
def test_a_step_that_does_not_enforce_notes_what_it_would_write(policy, note, mode):
    decision = validate(
        release_of(policy, mode=mode), ORDER, FileCluster(CLUSTER), origin=Origin.APISERVER, uid="request"
    )
    assert [(result.status, result.outcome.message) for result in decision.results] == [("pass", note)]
    assert decision.effects == []


def test_a_cel_policy_declares_what_it_writes():
    policy = generating(f"generator.Apply('a', {LITERAL})", evaluation={"synchronize": {"enabled": True}})
    writes = {Read("v1", kind="ConfigMap", verb=verb) for verb in ("get", "create", "update", "delete")}
    assert release_of(policy).reads() == writes | {Read("v1", "namespaces")}


def test_apply_prints_and_saves_what_would_be_generated(tmp_path):
    for name, content in (("policy", making(config_map())), ("shop", SHOP)):
        (tmp_path / f"{name}.yaml").write_text(dump_value(content))
    arguments = [str(tmp_path / "policy.yaml"), "-r", str(tmp_path / "shop.yaml")]
    made = dump_value(manifest("ConfigMap", "settings", "shop") | {"data": {"a": "1"}})
    printed = CliRunner().invoke(apply, arguments).output
    assert printed.startswith("# Generated for Namespace shop\n")
    assert sorted(made.splitlines()) == sorted(printed.partition("---")[0].splitlines()[1:])
    assert printed.endswith("pass: 1, fail: 0, warn: 0, error: 0, skip: 0\n")
    CliRunner().invoke(apply, [*arguments, "-o", str(tmp_path / "out")])
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["settings-generated.yaml"]
