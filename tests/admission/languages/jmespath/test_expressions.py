import re

import pytest

from admission.base.errors import EvaluationError, LimitExceeded, LookupFailed, PolicyError
from admission.languages.jmespath import compile_expression
from admission.languages.jmespath.functions import FUNCTIONS
from admission.values import same
from tests.admission.languages.jmespath.cases import DATA, FAILURES, RESULTS
from tests.admission.languages.jmespath.door import FixedDoor


def search(source, data=DATA, **door):
    return compile_expression(source).search(data, FixedDoor(**door))


WITHOUT_A_PEER = {  # the result depends on the door, or Kyverno's is wrong
    "[time_now(), time_now_utc()]": ["2024-05-06T07:08:09Z"] * 2,
    "time_since('', '2024-05-06T07:00:00Z', '')": "8m9s",
    "map(&is_external_url(@), ['https://a.example', 'http://a.b.svc', 'http://db'])": [True, False, False],
    "regex_replace_all('x', `123456789`, '')": "123456789",
    "semver_compare('1.5.0', '1.x.x')": True,
}


@pytest.mark.parametrize("source, expected", (RESULTS | WITHOUT_A_PEER).items())
def test_result(source, expected):
    assert same(search(source), expected)


@pytest.mark.parametrize("source, message", FAILURES.items())
def test_failure(source, message):
    with pytest.raises(EvaluationError, match=re.escape(message)):
        search(source)


def test_every_function_has_a_case():
    sources = " ".join([*RESULTS, *WITHOUT_A_PEER, *FAILURES])
    assert set(FUNCTIONS) <= set(re.findall(r"(\w+)\(", sources))


MISTAKES = {
    "a | lenght(@)": "column 5: there is no function 'lenght'; did you mean 'length'?",
    "split(a)": "column 1: split takes 2 arguments, not 1",
    "merge()": "merge takes at least 1 argument, not 0",
    "a || regex_match('(', a)": "column 6: the regular expression '(' is invalid",
    "labels.my-key": "column 10: Unknown token '-'; put a key with special characters in double quotes",
    "a == 1": "column 6: 1 is not expected here; put a number in backticks",
    "a == `b`": "column 6: the text between backticks is not JSON",
    "a[?b": "it ends too early",
    "a b": "column 3: 'b' is not expected here",
    "sort_by(a, b)": "put `&` before it",
    "length(&a)": "`&` belongs only before",
    "a[::0]": "a step of 0",
    " ": "the expression is empty",
    "(" * 5000: "nests deeper than the limit",
    "a" + " || a" * 5000: "nests deeper than the limit",
}


@pytest.mark.parametrize("source, message", MISTAKES.items(), ids=[source[:30] for source in MISTAKES])
def test_mistake_is_found_on_load(source, message):
    with pytest.raises(PolicyError, match=re.escape(message)):
        compile_expression(source)


GROWTH = {
    "strings": "a.s" + " | join('', [@, @])" * 40,
    "lists": "[a.b]" + " | [@, @][]" * 40,
    "shared parts": "a" + " | {x: @, y: @}" * 40,
    "replacements": "a.s" + " | replace_all(@, 'x', 'xxxxxxxx')" * 20,
    "regex replacements": "a.s" + " | regex_replace_all('.+', @, '$0$0$0$0$0$0$0$0')" * 20,
    "a constant for each item": f"split('{'x' * 20_000}', '')[].['{'y' * 20_000}']",
}


@pytest.mark.parametrize("source", GROWTH.values(), ids=list(GROWTH))
def test_growth_ends_at_a_limit(source):
    with pytest.raises(LimitExceeded, match=r"characters|items"):
        search(source)


@pytest.mark.parametrize("source", ["l[?x]", "map(&x, l)", "random('a')", "regex_replace_all('x', a.s, '')"])
def test_loops_stop_at_the_deadline(source):
    with pytest.raises(LimitExceeded, match="time limit"):
        search(source, seconds=0)


def test_random_text_matches_its_pattern_and_follows_the_door():
    pattern = r"^[a-f0-9]{8}-(ab|\d+)[^a-z]?$"
    texts = [search(f"random('{pattern}')", seed=seed) for seed in (*range(20), 0)]
    assert all(re.fullmatch(pattern, text) for text in texts)
    assert len(set(texts)) == 20


class Lazy(dict):
    def __missing__(self, name):
        raise {"down": LookupFailed, "broken": EvaluationError}.get(name, KeyError)(name)


@pytest.mark.parametrize(
    "source, error", [("down || 'x'", LookupFailed), ("keys(broken)[]", EvaluationError)]
)
def test_a_failed_load_is_never_absorbed(source, error):
    with pytest.raises(error):
        search(source, Lazy())


def test_names_load_only_when_read():
    assert search("absent || here || down", Lazy(here=1)) == 1


def test_reads_and_rewriting_cover_only_paths_from_the_root():
    def nest(path):
        return ("spec", "template", *path) if path[0] == "spec" else path

    expression = compile_expression("[spec.items[?spec.on].spec, other | spec, 'spec']", nest)
    assert expression.reads == {("spec", "template", "spec", "items"), ("other",)}
    data = {"spec": {"template": {"spec": {"items": [{"spec": {"on": 1}}]}}}, "other": {"spec": 2}}
    assert expression.search(data, FixedDoor()) == [[{"on": 1}], 2, "spec"]


@pytest.mark.parametrize("text, trimmed", [("abXaYba", "XaY"), ("aa", ""), ("", ""), ("X", "X")])
def test_trimming_by_many_characters(text, trimmed):
    assert compile_expression(f"trim(@, '{'ab' * 40}')").search(text, FixedDoor()) == trimmed
