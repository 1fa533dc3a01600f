"""Limits of docs/limits.md, at the value that the page gives and just past it."""

import io
import sys
from contextlib import closing
from dataclasses import replace

import orjson
import pytest

from admission.cel import STANDARD
from admission.cluster.connection import Connection
from admission.cluster.door import Door
from admission.cluster.files import FileCluster
from admission.cluster.live import open_cluster
from admission.cluster.offline import NoCluster
from admission.cluster.queries import HttpCall
from admission.documents.reader import read_bytes, read_text
from admission.duration import parse_duration
from admission.errors import Abort, EvaluationError, Invalid, LimitExceeded, PolicyError
from admission.images.reference import parse_reference
from admission.jmespath import compile_expression
from admission.limits import MIB, Deadline
from admission.policies.kyverno.conditions import compile_conditions
from admission.policies.kyverno.variables import compile_template
from admission.quantity import parse_quantity
from admission.reply import one_line, response
from admission.rule import Violation
from admission.webhook.body import PastLimit, read_review
from admission.webhook.views import evaluation_seconds
from admission.wildcard import wildcard_match
from tests.cel_policies.support import named, validator
from tests.support.engine import pod, release_of, validate
from tests.support.loopback import serving

pytestmark = [pytest.mark.usefixtures("capped_memory"), pytest.mark.timeout(120)]


def review_of(size):
    body = orjson.dumps(
        {"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": {"uid": "a"}}
    )
    read_review(io.BytesIO(body.ljust(size)))


def loaded(contents):
    if contents.errors:
        raise contents.errors[0]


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


def fetched(respond):
    with (
        serving(respond) as server,
        closing(open_cluster(Connection(allowed_hosts=(server.place,)))) as cluster,
    ):
        cluster.answer(HttpCall(f"{server.url}/0"), Deadline(60))


def redirected(times):
    def respond(call):
        done = int(call.path[1:])
        call.reply() if done == times else call.reply(302, Location=f"/{done + 1}")

    fetched(respond)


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
    (result,) = validate(release_of(policy), pod(spec={"items": list(range(count))}), FileCluster([])).results
    if result.outcome.status == "error":
        raise LimitExceeded(result.outcome.message)


def conditions(count):
    return [{"name": f"c{n}", "expression": "true"} for n in range(count)]


REFUSED = {  # name: (what is tried with a number, the last number that works, the first that does not, the cause)
    "review": (review_of, 32 * MIB, 32 * MIB + 1, "limit of 32 MiB"),
    "file": (lambda n: loaded(read_bytes(b'{"a": "%b"}' % (b"x" * (n - 9)))), 32 * MIB, 32 * MIB + 1, "limit of 32 MiB"),
    "aliases": (lambda n: loaded(read_text(f"a: &a 1\nb: &b [{'1,' * 999}]\nc: [{'*b,' * (n // 1000)}{'*a,' * (n % 1000)}]")), 100_000, 100_001, "limit of 100,000 values"),
    "string in CEL": (lambda n: cel("a + 'x'", a="x" * (n - 1)), 16 * MIB, 16 * MIB + 1, "16,777,216 characters"),
    "string in JMESPath": (lambda n: jmespath("join('', [a, 'x'])", a="x" * (n - 1)), 16 * MIB - 16, 16 * MIB + 1, "16,777,216 characters"),
    "string with variables": (lambda n: expanded("{{ a }}x", a="x" * (n - 1)), 16 * MIB, 16 * MIB + 1, "16,777,216 characters"),
    "list in CEL": (lambda n: cel("a + [1]", a=[1] * (n - 1)), 10**6, 10**6 + 1, "1,000,000 items"),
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
    "CEL's cost": (lambda n: cel(f"lists.range({n // 100_000}).all(n, size(lists.range(100000)) > 0)"), 9_900_000, 10_100_000, "cost limit of 10,000,000"),
    "precision": (lambda n: cel(f"'%.{n}f'.format([1.5])"), 1000, 1001, "precision of 0 to 1000"),
    "CEL variables": (lambda n: release_of(validator("true", variables=named(**{f"v{i}": "1" for i in range(n)}))), 128, 129, "limit of 128"),
    "a lookup's reply": (lambda n: fetched(lambda call: call.reply(body=b"{}".ljust(n))), 16 * MIB, 16 * MIB + 1, "16,777,216 bytes"),
    "its nesting": (lambda n: fetched(lambda call: call.reply(body=b"[" * n + b"]" * n)), 256, 257, "256 levels"),
    "redirects": (redirected, 5, 6, "limit of 5 redirects"),
    "generated objects": (generating, 5000, 5001, "limit of 5,000 objects"),
    "match conditions": (lambda n: release_of(validator("true", matchConditions=conditions(n))), 64, 65, "64"),
}  # fmt: skip


@pytest.mark.parametrize("attempt, within, past, cause", REFUSED.values(), ids=list(REFUSED))
def test_it_works_at_the_limit_and_is_refused_past_it(attempt, within, past, cause):
    attempt(within)
    with pytest.raises((PastLimit, PolicyError, Invalid, Abort, EvaluationError, ValueError), match=cause):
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

CUT = {  # name: (how much is left of a number, the limit, what is left of one more)
    "violations of a foreach": (lambda n: len(violations(EACH, items=[{}] * n)), 100, 100),
    "a rule's message": (lambda n: len(violations(ECHO, text="x" * n)[0].cause), 4096, 4096),
    "messageExpression": (lambda n: violations(WORDED, text="x" * n)[0].cause.count("x"), 5120, 0),
    "audit annotation": (lambda n: max(map(len, response(decided(ANNOTATED, text="x" * n))["auditAnnotations"].values())), 10_240, 10_240),
    "lines of a reply": (lambda n: reported(n).count("] item "), 1000, 1000),
    "a line of a reply": (lambda n: len(one_line("x" * n)), 4096, 4096),
    "the apiserver's timeout": (lambda n: evaluation_seconds(f"timeout={n}s") + 1.5, 30, 30),
}  # fmt: skip


@pytest.mark.parametrize("left_of, limit, left", CUT.values(), ids=list(CUT))
def test_it_is_whole_at_the_limit_and_cut_past_it(left_of, limit, left):
    assert [left_of(limit - 1), left_of(limit), left_of(limit + 1)] == [limit - 1, limit, left]
