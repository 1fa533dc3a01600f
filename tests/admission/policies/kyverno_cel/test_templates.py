"""A GeneratingPolicy's YAML templates."""

import pytest

from admission.base.errors import Invalid
from admission.cluster.queries import Read
from admission.offline.file_cluster import FileCluster
from tests.portal.generation.policies import cel, constraints, manifest
from tests.support.engine import release_of, validate

ORDER = manifest("ConfigMap", "order", "shop", {"team": "a"}, data={"text": "x\nkind: Secret (( 1 ))"})
HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: made, namespace: shop}\n"


def templated(value, interpolate="cel", **fields):
    generate = [{"template": {"value": value, "interpolate": interpolate}}]
    return cel("GeneratingPolicy", constraints("configmaps"), generate=generate, **fields)


def outcome_of(policy):
    (result,) = validate(release_of(policy), ORDER, FileCluster()).results
    return result.outcome


VALUES = {  # as written: as generated
    "(( object.metadata.labels ))": {"team": "a"},
    "(( [1, 2.0] ))": [1, 2],
    "(( 1 + 1 ))": 2,
    "n-(( 1 + 1 ))-(( true ))-(( 0.5 ))": "n-2-true-0.5",
    "(( string(size(object.kind))))": "9",
    """(( '))' + "((" + 'it\\'s' ))""": "))((it's",
    r"$\(( 1 )) (( 'a' ))": "$(( 1 )) a",
    "(( object.data.text ))": ORDER["data"]["text"],
    "(( object.data.text ))!": ORDER["data"]["text"] + "!",
    "[yes, on, true, 1]": ["yes", "on", True, 1],
}


@pytest.mark.parametrize("written, value", VALUES.items(), ids=list(VALUES))
def test_values(written, value):
    (wanted,) = outcome_of(templated(f"{HEAD}x: {written}")).wanted
    assert (wanted.object["kind"], repr(wanted.object["x"])) == ("ConfigMap", repr(value))


def test_without_interpolation_brackets_are_text():
    assert outcome_of(templated(f"{HEAD}x: $((1 +", "none")).wanted[0].object["x"] == "$((1 +"


def test_each_document_is_an_object_and_needs_its_rights():
    policy = templated(
        f"{HEAD}---\n---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: (( object.metadata.name ))"
    )
    assert [str(place) for place in outcome_of(policy).places] == ["configmaps shop/made", "namespaces order"]
    ((_, rule),) = release_of(policy).rules
    assert {Read("v1", kind=kind, verb="create") for kind in ("ConfigMap", "Namespace")} <= rule.reads


def test_a_namespaced_policy_writes_at_home_only():
    homeless = HEAD.replace(", namespace: shop", "")
    assert outcome_of(templated(homeless, namespace="shop")).places[0].namespace == "shop"
    assert (
        "may not write outside"
        in outcome_of(templated(HEAD.replace("shop", "bank"), namespace="shop")).message
    )
    assert "has no namespace" in outcome_of(templated(homeless)).message


@pytest.mark.parametrize(
    "text, cause", [(f"{HEAD}x: a(( [1] ))", "must give text"), ("(( 1 ))", "must be an object")]
)
def test_errors(text, cause):
    outcome = outcome_of(templated(text))
    assert (outcome.status, cause in outcome.message) == ("error", True)


REFUSED = {
    "x: (( 1 ": "does not end in ))",
    "x: (( 1 ) ))": "does not end in ))",
    "x: (( 'a ))": "does not end in ))",
    "x: (( ))": "a placeholder is empty",
    "x: (( objet ))": "did you mean 'object'?",
    "(( 'a' )): 1": "holds a placeholder",
    "a: 1\nb: [": "line 2: this is not valid YAML",
    "# nothing": "must describe one object or more",
    "- a": "must describe one object or more",
}


@pytest.mark.parametrize("text, cause", REFUSED.items(), ids=list(REFUSED))
def test_refused_on_save(text, cause):
    with pytest.raises(Invalid, match=r"spec.generate\[0\].template.value") as refusal:
        release_of(templated(text))
    assert cause in str(refusal.value)
