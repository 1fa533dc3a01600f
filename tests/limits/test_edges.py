"""The limits on files, values and policies, at the value that docs/limits.md gives and just past it."""

import io
import json
import sys
from dataclasses import replace

import orjson
import pytest

from admission.base import limits
from admission.base.duration import parse_duration
from admission.base.errors import Abort, EvaluationError, Invalid, LimitExceeded, PolicyError
from admission.base.limits import MIB
from admission.base.wildcard import wildcard_match
from admission.cluster.door import Door
from admission.cluster.no_cluster import NoCluster
from admission.cluster.queries import Get, ListObjects
from admission.documents.reader import read_bytes, read_stream, read_text
from admission.engine.generation.deferred import actors_of
from admission.engine.reply import one_line, response
from admission.images.reference import parse_reference
from admission.kube.quantity import parse_quantity
from admission.kube.review import Phase
from admission.languages.cel import STANDARD
from admission.languages.jmespath import compile_expression
from admission.languages.rego import Module, compile_modules
from admission.offline.file_cluster import FileCluster
from admission.plugins import service_account
from admission.policies.kyverno.conditions import compile_conditions
from admission.policies.kyverno.variables import compile_template
from admission.releases.installed_plugins import catalogue
from admission.rule import Violation
from portal.generation.evaluating import evaluate
from tests.admission.plugins.examples import Example
from tests.admission.plugins.tables.pod_preset import preset
from tests.admission.plugins.tables.pod_security import BAD, TIGHTEN
from tests.admission.plugins.tables.service_account import Late
from tests.admission.policies.cel.support import named, validator
from tests.admission.replay.policies import kyverno
from tests.support.engine import Answers, chain, mutate, pod, release_of, validate


def rego(*rules, input=None):
    return compile_modules([Module(f"package t\n{text}") for text in rules], version="v1").rule("t", "p")(
        input
    )


def loaded(contents):
    if contents.errors:
        raise contents.errors[0]


def streamed(size):
    """A document between two others, so that it neither starts nor ends with a block that is read.

    The limit leaves five characters for the separator.
    """
    lines = [b'{"a": 1}', b'{"a": "%b"}' % (b"x" * (size - 9)), b'{"a": 1}']
    for contents in read_stream(io.BufferedReader(io.BytesIO(b"\n".join(lines))), "input"):
        loaded(contents)


def raise_errors(decision):
    for result in decision.results:
        if result.status == "error":
            raise LimitExceeded(result.outcome.message)


def patched(patch, length):
    policy = kyverno("p", mutate={"patchesJson6902": json.dumps(patch)})
    raise_errors(mutate(release_of(policy), pod(spec={"a": "x" * length})))


def copies(count):
    return [{"op": "copy", "from": "/spec/a", "path": f"/spec/b{n}"} for n in range(count)]


NAMING = [{"op": "add", "path": "/spec/b", "value": "{{ request.name }}"}]
NAMED = len(orjson.dumps(pod(spec={"a": "", "b": "web"})))


def cel(source, **variables):
    return STANDARD.extend(variables=variables).compile(source)(variables)


def jmespath(source, **scope):
    return compile_expression(source).search(scope, Door(NoCluster()))


def expanded(text, **scope):
    return compile_template(text).render(scope, Door(NoCluster()))


def expanded_again(levels):
    data = {f"k{n}": f"x{{{{ config.data.k{n + 1} }}}}" for n in range(levels)} | {f"k{levels}": "end"}
    expanded("x{{ config.data.k0 }}", config={"data": data})


def compared(count):
    condition = {
        "key": "{{ keys }}",
        "operator": "AllIn",
        "value": [f"*{'*' * (n % 40)}{'?' * (n // 40)}" for n in range(1000)],
    }
    compile_conditions([condition]).holds(
        {"keys": [f"{n:030}" for n in range(count // 1000)]}, Door(NoCluster())
    )


def generating(count):
    item = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "c{{ element }}",
        "namespace": "shop",
        "data": {"data": {}},
    }
    policy = classic()
    (rule,) = policy["spec"]["rules"]
    del rule["validate"]
    rule["generate"] = {"foreach": [{"list": "request.object.spec.items", **item}]}
    raise_errors(validate(release_of(policy), pod(spec={"items": list(range(count))}), FileCluster([])))


def conditions(count):
    return [{"name": f"c{n}", "expression": "true"} for n in range(count)]


REFUSED = {  # name: (what is tried with a number, the last number that works, the first that does not, the cause)
    "file": (lambda n: loaded(read_bytes(b'{"a": "%b"}' % (b"x" * (n - 9)))), 32 * MIB, 32 * MIB + 1, "limit of 32 MiB"),
    "document": (streamed, 32 * MIB, 32 * MIB + 6, "limit of 32 MiB"),
    "YAML's nesting": (lambda n: loaded(read_text("a: " + "[" * (n - 1) + "]" * (n - 1))), 256, 257, "256 levels"),
    "JSON's nesting": (lambda n: loaded(read_text('{"a":' * n + "1" + "}" * n)), 256, 257, "256 levels"),
    "patched object": (lambda n: patched(NAMING, n - NAMED), 16 * MIB, 16 * MIB + 1, "16,777,216 characters"),
    "copies": (lambda n: patched(copies(n // MIB), MIB - 2), 16 * MIB, 17 * MIB, "16,777,216 characters"),
    "aliases": (lambda n: loaded(read_text(f"a: &a 1\nb: &b [{'1,' * 999}]\nc: [{'*b,' * (n // 1000)}{'*a,' * (n % 1000)}]")), 100_000, 100_001, "limit of 100,000 values"),
    "string in CEL": (lambda n: cel("a + 'x'", a="x" * (n - 1)), 16 * MIB, 16 * MIB + 1, "16,777,216 characters"),
    "string in JMESPath": (lambda n: jmespath("join('', [a, 'x'])", a="x" * (n - 1)), 16 * MIB - 16, 16 * MIB + 1, "16,777,216 characters"),
    "string with variables": (lambda n: expanded("{{ a }}x", a="x" * (n - 1)), 16 * MIB, 16 * MIB + 1, "16,777,216 characters"),
    "list in CEL": (lambda n: cel("a + [1]", a=[1] * (n - 1)), 10**6, 10**6 + 1, "1,000,000 items"),
    "split in CEL": (lambda n: cel("a.split(',')", a="," * (n - 1)), 10**6, 10**6 + 1, "1,000,000 items"),
    "join in CEL": (lambda n: cel("[a, ''].join(',')", a="x" * (n - 1)), 16 * MIB, 16 * MIB + 1, "16,777,216 characters"),
    "list in JMESPath": (lambda n: jmespath("split(a, '')", a="x" * n), 10**6, 10**6 + 1, "1,000,000 items"),
    "list by a separator": (lambda n: jmespath("split(a, ',')", a="," * (n - 1)), 10**6, 10**6 + 1, "1,000,000 items"),
    "regular expression": (lambda n: jmespath("regex_match(a, 'b')", a="a" * n), 100_000, 100_001, "limit of 100,000 characters"),
    "steps of a search": (lambda n: jmespath("regex_match('b{1000}', a)", a="a" * (n // 1000)), 630_000_000, 641_000_000, "640,000,000 steps"),
    "steps of a wildcard": (lambda n: wildcard_match("?" + "b" * 1000, "a" * (n // 1000)), 620_000_000, 641_000_000, "640,000,000 steps"),
    "wildcard with ?": (lambda n: wildcard_match("?".ljust(n, "a"), "a" * n), 2048, 2049, "limit of 2,048 characters"),
    "quantity's length": (lambda n: parse_quantity("1" * n), 1000, 1001, "is not a quantity"),
    "quantity's exponent": (lambda n: parse_quantity(f"1e{n}"), 1000, 1001, "is not a quantity"),
    "duration's length": (lambda n: parse_duration("1s".rjust(n, "0")), 1000, 1001, "is not a duration"),
    "duration": (lambda n: parse_duration(f"{n * 8766}h"), 292, 293, "at most 292 years"),
    "image": (lambda n: parse_reference(".example/app".rjust(n, "a")), 1024, 1025, "is not an image reference"),
    "image's path": (lambda n: parse_reference("a" * n), 255, 256, "is not an image reference"),
    "image's tag": (lambda n: parse_reference("app:" + "a" * n), 128, 129, "is not an image reference"),
    "JMESPath's length": (lambda n: jmespath("'" + "a" * (n - 2) + "'"), 100_000, 100_001, "limit of 100,000 characters"),
    "JMESPath's nesting": (lambda n: jmespath("to_array(" * (n - 1) + "a" + ")" * (n - 1), a=1), 100, 101, "limit of 100 levels"),
    "nested variables": (lambda n: expanded("{{ " * n + "a" + " }}" * n, a="a"), 10, 11, "limit of 10 levels"),
    "variables from a ConfigMap": (expanded_again, 10, 11, "limit of 10 levels"),
    "wildcard comparisons": (compared, 10**6, 10**6 + 1000, "1,000,000 comparisons"),
    "groups for random": (lambda n: jmespath(f"random('{'(' * n}a{')' * n}')"), 50, 51, "limit of 50 groups"),
    "CEL's length": (lambda n: cel("'" + "a" * (n - 2) + "'"), 100_000, 100_001, "100,000"),
    "CEL's nesting": (lambda n: cel("!(" * (n - 1) + "a" + ")" * (n - 1), a=True), 128, 129, "limit of 128"),
    "CEL's cost": (lambda n: cel(f"lists.range({n // 100_000}).all(n, size(lists.range(100000)) > 0)"), 9_900_000, 10_100_000, "cost limit of 10,000,000"),
    "Rego's length": (lambda n: rego("p := 1 #".ljust(n - 10, "x")), 200_000, 200_001, "200,000"),
    "Rego's terms": (lambda n: rego("p := [" + "1," * (n // 2 - 1) + "]", "q := [" + "1," * (n - n // 2 - 1) + "]"), 100_000, 100_001, "100,000"),
    "Rego's nesting": (lambda n: rego("p := " + "[" * n + "]" * n), 50, 51, "limit of 50"),
    "Rego's loops": (lambda n: rego("p if input" + "[_]" * n), 18, 19, "limit of 18"),
    "Rego's order": (lambda n: rego("p if {" + "".join(f"v{i} = v{i + 1};" for i in range(1, n)) + f"v{n} = 1}}"), 100, 101, "100 rounds"),
    "Rego's numbers": (lambda n: rego(f"p := 1e{n - 1} * 1"), 1000, 1001, "1,000 digits"),
    "string in Rego": (lambda n: rego('p := count(concat("", [input, "a"]))', input="a" * (n - 1)), 16 * MIB, 16 * MIB + 1, "16,777,216"),
    "array in Rego": (lambda n: rego(f"p := count(numbers.range(1, {n}))"), 1_000_000, 1_000_001, "1,000,000"),
    "precision": (lambda n: cel(f"'%.{n}f'.format([1.5])"), 1000, 1001, "precision of 0 to 1000"),
    "CEL variables": (lambda n: release_of(validator("true", variables=named(**{f"v{i}": "1" for i in range(n)}))), 128, 129, "limit of 128"),
    "generated objects": (generating, 5000, 5001, "limit of 5,000 objects"),
    "preset's name": (lambda n: catalogue()["PodPreset"].compile({"presets": [preset("a" * n, {})]}), 53, 54, "up to 53"),
    "match conditions": (lambda n: release_of(validator("true", matchConditions=conditions(n))), 64, 65, "64"),
}  # fmt: skip


@pytest.mark.parametrize("attempt, within, past, cause", REFUSED.values(), ids=list(REFUSED))
def test_refused(attempt, within, past, cause):
    attempt(within)
    with pytest.raises((PolicyError, Invalid, Abort, EvaluationError, ValueError), match=cause):
        attempt(past)


@pytest.mark.parametrize("mark", "?*")
def test_a_long_value_with_a_wildcard_is_compared_and_not_kept(mark):
    condition = compile_conditions([{"key": ["{{ note }}"], "operator": "AnyNotIn", "value": ["a", "b"]}])
    note = f"https://example.com/{mark}" + "x" * 250_000
    references = sys.getrefcount(note)
    assert condition.holds({"note": note}, Door(NoCluster()))
    assert sys.getrefcount(note) == references


def classic(**check):
    rule = {
        "name": "r",
        "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "validate": {"failureAction": "Enforce", **check},
    }
    return {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}, "spec": {"rules": [rule]}}  # fmt: skip


def decided(policy, **spec):
    return validate(release_of(policy), pod(spec=spec))


def violations(policy, **spec):
    return decided(policy, **spec).denials[0].outcome.violations


def reported(count):
    decision = decided(classic(deny={}))
    (denial,) = decision.denials
    denial.outcome = replace(denial.outcome, violations=tuple(Violation(f"item {n}") for n in range(count)))
    return response(decision)["status"]["message"]


def with_spec(**spec):
    policy = validator("false")
    return policy | {"spec": policy["spec"] | spec}


EACH = classic(message="item {{ elementIndex }}", foreach=[{"list": "request.object.spec.items", "deny": {}}])
ECHO = classic(message="{{ request.object.spec.text }}", deny={})
WORDED = with_spec(
    validations=[{"expression": "false", "message": "plain", "messageExpression": "object.spec.text"}]
)
ANNOTATED = with_spec(auditAnnotations=[{"key": "k", "valueExpression": "object.spec.text"}])


def test_policies_that_share_an_audit_annotation_lose_no_value():
    policies = [
        with_spec(auditAnnotations=[{"key": "k", "valueExpression": f"'{value}'"}])
        | {"metadata": {"name": name}}
        for name, value in zip("abc", ("one", "two", "one"), strict=True)
    ]
    assert response(validate(release_of(*policies), pod()))["auditAnnotations"] == {"k": "one, two"}


def warned(phase, length):
    """How many of eight warnings with this length in all are left whole."""
    decision = decided(classic(deny={}))
    texts = [str(n).ljust((length + n) // 8, "x") for n in range(8)]
    decision.review.phase = phase
    decision.notable[0].outcome = replace(decision.notable[0].outcome, warnings=tuple(texts))
    return len(set(texts) & set(response(decision)["warnings"]))


@pytest.mark.parametrize("phase, room", [(Phase.MUTATE, 1024), (Phase.VALIDATE, 2816)])
def test_warnings(phase, room):
    assert warned(phase, room) == 8 > warned(phase, room + 1)


CUT = {  # name: (how much is left of a number, the limit, what is left of one more)
    "violations of a foreach": (lambda n: len(violations(EACH, items=[{}] * n)), 100, 100),
    "a rule's message": (lambda n: len(violations(ECHO, text="x" * n)[0].cause), 4096, 4096),
    "messageExpression": (lambda n: violations(WORDED, text="x" * n)[0].cause.count("x"), 5120, 0),
    "audit annotation": (lambda n: max(map(len, response(decided(ANNOTATED, text="x" * n))["auditAnnotations"].values())), 10_240, 10_240),
    "lines of a reply": (lambda n: reported(n).count("] item "), 1000, 1000),
    "a line of a reply": (lambda n: len(one_line("x" * n)), 4096, 4096),
}  # fmt: skip


@pytest.mark.parametrize("left_of, limit, left", CUT.values(), ids=list(CUT))
def test_cut(left_of, limit, left):
    assert [left_of(limit - 1), left_of(limit), left_of(limit + 1)] == [limit - 1, limit, left]


@pytest.mark.parametrize(
    "count, warning", [(3000, "Host Namespaces"), (3001, "only 3,000 of 3,001 existing pods")]
)
def test_existing_pods(count, warning):
    cluster = Answers({ListObjects("v1", "pods", "shop"): [pod()] * (count - 1) + [BAD]})
    warnings = " ".join(response(Example(**TIGHTEN, cluster=cluster).validated("PodSecurity"))["warnings"])
    assert (warning in warnings, "Host Namespaces" in warnings) == (True, count == 3000)


@pytest.mark.parametrize("seconds, status", [(29.9, "pass"), (30, "error")])
def test_time_for_a_trigger(clock, seconds, status):
    class Slow(FileCluster):
        def answer(self, query, deadline):
            clock.now = seconds
            return {"data": {"a": "b"}} if isinstance(query, Get) else super().answer(query, deadline)

    clock.drive(limits)
    context = [{"name": "slow", "configMap": {"name": "slow", "namespace": "shop"}}]
    made = {"apiVersion": "v1", "kind": "ConfigMap", "name": "c", "namespace": "shop", "data": {"data": {}}}
    generate = {"foreach": [{"list": "keys(slow.data)", **made}]}
    (actor,) = actors_of(release_of(kyverno("p", context=context, generate=generate))).values()
    outcome = evaluate(actor, pod(), {"operation": "CREATE"}, Slow([])).outcome
    assert (outcome.status, "time limit of 30 s" in outcome.message) == (status, status == "error")


def test_random_repeats():
    assert max(len(jmespath("random('a*')")) for _ in range(1000)) == 32


def test_long_json_lines_count_one_by_one():
    lines = io.BufferedReader(io.BytesIO(b'{"a": "%b"}\n' % (b"x" * MIB) * 33))
    read = [(len(contents.documents), contents.errors) for contents in read_stream(lines, "input")]
    assert read == [(1, [])] * 33


@pytest.mark.parametrize("read, allowed", [(10, True), (11, False)])
def test_wait_for_an_account(clock, read, allowed):
    clock.drive(service_account)
    decision = mutate(release_of(chain({"plugin": "ServiceAccount"})), pod(), Late("default", read, 0))
    assert (decision.allowed, clock.slept) == (allowed, pytest.approx(1.35))
