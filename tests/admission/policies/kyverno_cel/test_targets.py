"""Which existing objects a MutatingPolicy changes."""

import pytest

from admission.base.errors import Invalid
from admission.cluster.queries import Read
from admission.documents.document import Document
from admission.engine.generation.deferred import behaviour_of
from admission.offline.file_cluster import FileCluster
from admission.releases.linking import compile_release
from admission.values import with_value
from tests.admission.policies.cel.support import named
from tests.portal.generation.policies import constraints, generating, labelling, manifest
from tests.support.engine import release_of, validate

ORDER = manifest("ConfigMap", "order", "shop", data={"to": "a"})
CLUSTER = FileCluster(
    [manifest("Secret", *one) for one in (("a", "shop"), ("b", "shop", {"x": "y"}), ("c", "bank"))]
)
SECRETS = constraints("secrets")
ONE = "resource.get('v1', 'secrets', object.metadata.namespace, object.data.to)"
ALL = "resource.list('v1', 'secrets', '')"


def changing(targets, **fields):
    return labelling(constraints("configmaps", "CREATE", "DELETE"), targetMatchConstraints=targets, **fields)


def defaulted(policy, skips=True):
    return with_value(policy, ("spec", "evaluation", "skipBackgroundRequests"), skips)


def outcome_of(policy, **request):
    (result,) = validate(release_of(policy), ORDER, CLUSTER, **request).results
    return result.outcome


CHOSEN = {  # name: (policy, the Secrets that it changes)
    "one object": (changing({"expression": ONE}), "a"),
    "a List": (changing({"expression": ALL}), "abc"),
    "a list": (changing({"expression": f"{ALL}.items.filter(s, s.metadata.name != 'a')"}), "bc"),
    "through a variable": (changing({"expression": "variables.all"}, variables=named(all=ALL)), "abc"),
    "only named": (changing({"expression": "{'apiVersion': 'v1', 'kind': 'Secret', 'metadata': {'name': 'c', 'namespace': 'bank'}}"}), "c"),
    "narrowed by labels": (changing({"expression": ALL, "objectSelector": {"matchLabels": {"x": "y"}}}), "b"),
    "narrowed by rules": (changing({"expression": ALL} | constraints("pods")), ""),
    "conditions on each": (
        changing(SECRETS, matchConditions=named(on="object.kind == 'ConfigMap'"), targetMatchConditions=named(near="object.metadata.namespace == request.namespace")),
        "ab",
    ),
    "a trigger that is turned down": (changing({"expression": ALL}, matchConditions=named(no="object.kind == 'Secret'")), ""),
    "as the CRD fills it in": (defaulted(changing(SECRETS, matchConditions=named(on="object.metadata.name == 'order'"))), "abc"),
    "with no new field": (changing(SECRETS, matchConditions=named(spare="object.metadata.name != 'a'")), "bc"),
}  # fmt: skip


@pytest.mark.parametrize("policy, names", CHOSEN.values(), ids=list(CHOSEN))
@pytest.mark.parametrize("operation", ["CREATE", "DELETE"])
def test_targets(policy, names, operation):
    outcome = outcome_of(policy, operation=operation)
    labels = [edit.after["metadata"]["labels"]["seen"] for edit in getattr(outcome, "edits", ())]
    assert (outcome.status, labels) == ("pass" if names else "skip", list(names))


def test_conditions_that_are_judged_on_targets_get_a_warning():
    (warning,) = release_of(CHOSEN["with no new field"][0]).warnings
    assert "but on each target once this is published" in str(warning)


@pytest.mark.parametrize("name, changed", [("order", "abc"), ("a", "")])
def test_a_file_means_in_test_and_apply_what_it_does_under_kyvernos_crds(name, changed):
    policy = changing(SECRETS, matchConditions=named(on=f"object.metadata.name == '{name}'"))
    release = compile_release([Document(policy)], lenient=True)
    (offline,) = validate(release, ORDER, CLUSTER).results
    for outcome in (offline.outcome, outcome_of(defaulted(policy))):
        assert [edit.place.name for edit in getattr(outcome, "edits", ())] == list(changed)
    assert ["judged on the trigger in `test`" in str(one) for one in release.warnings] == [True]


def test_a_subresource_is_written_and_asked_for():
    policy = changing({"expression": ONE} | constraints("secrets/status"))
    assert [edit.subresource for edit in outcome_of(policy).edits] == ["status"]
    assert Read("v1", "secrets/status", verb="update") in release_of(policy).rules[0][1].reads


def test_an_expression_asks_for_the_right_to_change_what_it_looks_up():
    ((_, rule),) = release_of(changing({"expression": ONE})).rules
    assert Read("v1", "secrets", verb="update") in rule.reads
    assert rule.paths.can_reveal(("oldObject", "data", "to"))


@pytest.mark.parametrize(
    "policy, cause",
    [
        (changing({"expression": "[1]"}), "a target must be an object"),
        (changing({"expression": ALL}, namespace="shop"), "namespace 'shop'"),
    ],
)
def test_errors(policy, cause):
    outcome = outcome_of(policy)
    assert (outcome.status, cause in outcome.message) == ("error", True), outcome


@pytest.mark.parametrize("resource, cause", [("pods/scale", "cannot be changed"), ("*", "by a wildcard")])
def test_refused_on_save(resource, cause):
    with pytest.raises(Invalid, match=cause):
        release_of(changing(constraints(resource)))


@pytest.mark.parametrize("policy", [changing(SECRETS), generating("generator.apply('a', [])")])
@pytest.mark.parametrize("skips", [True, False])
def test_own_writes_are_triggers_only_if_asked(policy, skips):
    ((_, rule),) = release_of(defaulted(policy, skips)).rules
    assert behaviour_of(rule).chains is not skips
