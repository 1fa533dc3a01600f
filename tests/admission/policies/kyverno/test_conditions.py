import json
import re
from itertools import product

import pytest

from admission.base.errors import EvaluationError, PolicyError
from admission.policies.kyverno.conditions import compile_conditions
from admission.policies.kyverno.operators import OPERATORS
from tests.admission.languages.jmespath.door import FixedDoor


def condition(key, operator, value, **more):
    return {"key": key, "operator": operator, "value": value, **more}


def holds(key, operator, value):
    """The verdict, which must not depend on whether the value is a constant."""
    fixed, varying = (
        compile_conditions([condition("{{ key }}", operator, written)]).holds(
            {"key": key, "value": value}, FixedDoor()
        )
        for written in (value, "{{ value }}")
    )
    assert fixed is varying
    return fixed


CASES = [
    ("nginx:1", "Equals", "nginx:*", True),
    ("1Gi", "Equal", "1024Mi", True),
    ("1m", "equals", 60, True),
    (1, "Equals", "1.0", True),
    ("true", "Equals", True, False),
    (None, "NotEquals", "a", False),
    ([1], "NotEquals", [True], True),
    (["a", "b"], "AnyIn", ["b*"], True),
    (["a", "b"], "AllIn", '["a", "b", "c"]', True),
    ([80, 9000], "AnyNotIn", "1-1024", True),
    ([], "AllNotIn", ["a"], True),
    ("*", "AnyIn", ["get"], True),
    (["a"], "NotIn", ["b"], True),
    ("500m", "LessThan", "1", True),
    ("1.10.0", "GreaterThan", "1.9.0", True),
    ("2h", "DurationGreaterThanOrEquals", 7200, True),
    # Kyverno gives the opposite for these three.
    (1000000, "AnyIn", ["1000000"], True),
    (["a"], "NotIn", "a", False),
    (1e21, "GreaterThan", "2h", True),
]


@pytest.mark.parametrize("key, operator, value, expected", CASES)
def test_operator(key, operator, value, expected):
    assert holds(key, operator, value) is expected


YES = condition("{{ n }}", "Equals", 1, message="n is {{ n }}")
NO = condition("{{ n }}", "GreaterThan", 5, message="small")
BROKEN = condition("{{ missing }}", "Equals", 1)

BLOCKS = {  # name: (conditions, verdict, the places that decided it, message)
    "none": (None, True, [], ""),
    "empty any": ({"any": []}, False, [], ""),
    "plain list": ([YES, NO, BROKEN], False, [(1,)], "small"),
    "any stops early": ({"any": [NO, YES, BROKEN]}, True, [("any", 1)], "n is 1"),
    "any fails": ({"any": [NO, NO], "all": [YES]}, False, [("any", 0), ("any", 1)], "small; small"),
    "both hold": ({"any": [YES], "all": [YES]}, True, [("any", 0), ("all", 0)], "n is 1; n is 1"),
}


@pytest.mark.parametrize("written, verdict, places, message", BLOCKS.values(), ids=list(BLOCKS))
def test_blocks(written, verdict, places, message):
    conditions, arguments = compile_conditions(written), ({"n": 1}, FixedDoor())
    assert conditions.holds(*arguments) is verdict
    assert [outcome.path for outcome in conditions.explain(*arguments)] == places
    assert conditions.message(*arguments) == message


def test_an_explanation_shows_the_values():
    (outcome,) = compile_conditions({"all": [NO]}).explain({"n": 1}, FixedDoor())
    assert str(outcome) == "all[0]: 1 GreaterThan 5 is false (the key is {{ n }})"


def test_a_missing_key_is_an_error_even_after_any_has_failed():
    with pytest.raises(EvaluationError, match="no key 'missing'"):
        compile_conditions({"any": [NO], "all": [BROKEN]}).holds({"n": 1}, FixedDoor())


MISTAKES = [
    ({"all": [condition(1, "Equls", 1)]}, "all[0].operator: there is no operator 'Equls'; did you mean"),
    ([condition(1, "In", ["{{ a. }}"])], "[0].value[0]: in the expression"),
    ({"any": YES}, "any: conditions must be a list"),
    ([{"key": 1}], "[0]: the condition has no operator"),
]


@pytest.mark.parametrize("written, message", MISTAKES)
def test_mistake(written, message):
    with pytest.raises(PolicyError, match=re.escape(message)):
        compile_conditions(written)


SIDES = [
    *(None, True, 0, 1, 1.5, 60, "", "a", "a*", "1", "0", "1m", "60s", "1Gi", "1.2.3", "1-5", '["a","1"]'),
    *([], ["b"], ["a", "b"], ["7", "1"], ["a*", "c"], {"a": 1}),
]


@pytest.mark.servers
def test_kyverno_gives_the_same_verdict_for_every_operator_and_pair_of_types(kyverno, tmp_path):
    places = range(len(SIDES))
    rules = [
        {
            "name": f"{operator}-{place}",
            "match": {"any": [{"resources": {"kinds": ["Thing"]}}]},
            "validate": {
                "deny": {
                    "conditions": [
                        condition(
                            "{{ request.object.key[0] }}", operator, f"{{{{ request.object.all[{place}] }}}}"
                        )
                    ]
                }
            },
        }
        for operator, place in product(OPERATORS, places)
    ]
    policy = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "matrix"}}
    thing = {"apiVersion": "a.example/v1", "kind": "Thing", "all": SIDES}
    things = [{**thing, "metadata": {"name": str(place)}, "key": [SIDES[place]]} for place in places]
    (tmp_path / "policy.yaml").write_text(json.dumps({**policy, "spec": {"rules": rules}}))
    (tmp_path / "things.yaml").write_text("\n---\n".join(map(json.dumps, things)))

    output = kyverno(
        "apply", "policy.yaml", "-r", "things.yaml", "-p", "--output-format", "json", cwd=tmp_path
    )

    results = json.loads(output.stdout.splitlines()[-1])["results"]
    assert len(results) == len(rules) * len(things)
    differences = []
    for result in results:
        operator, place = result["rule"].split("-")
        case = SIDES[int(result["resources"][0]["name"])], operator, SIDES[int(place)]
        if result["result"] != ("fail" if holds(*case) else "pass"):
            differences.append(case)
    assert differences == []
