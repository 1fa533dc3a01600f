"""The templates of Gatekeeper's library, on varied objects, here and in `opa`."""

import json
from random import Random

import pytest
import yaml

from admission.base.errors import EvaluationError
from admission.languages.path_tracing import Tracer, request_at
from admission.languages.rego import Module, compile_modules
from tests.support.shared import shared

SUITES = sorted(shared("conformance", "gatekeeper", "library").glob("*/*/suite.yaml"))
VARIANTS = 100
ODD = (
    None,
    True,
    False,
    0,
    1,
    -1,
    1.5,
    65535,
    "",
    "*",
    "1",
    "0.5",
    "100m",
    "2Gi",
    "1e3",
    'é"\n',
    [],
    {},
    ["a"],
)


def load(path):
    return [document for document in yaml.load_all(path.read_text(), yaml.CSafeLoader) if document]


def modules_of(suite):
    (target,) = load(suite.with_name("template.yaml"))[0]["spec"]["targets"]
    sources = [target, *(entry["source"] for entry in target.get("code", ()))]
    source = next(source for source in sources if "rego" in source)
    return [source["rego"], *source.get("libs", ())]


def review_of(manifest):
    if manifest["kind"] == "AdmissionReview":
        request = manifest["request"]
        return review_of(request.get("object") or request["oldObject"]) | request
    group, _, version = manifest["apiVersion"].rpartition("/")
    names = {key: value for key, value in manifest["metadata"].items() if key in ("name", "namespace")}
    kind = {"group": group, "version": version, "kind": manifest["kind"]}
    return {"kind": kind, "operation": "CREATE", "object": manifest, **names}


def samples_of(suite):
    for test in load(suite)[0]["tests"]:
        parameters = load(suite.parent / test["constraint"])[0].get("spec", {}).get("parameters", {})
        for case in test["cases"]:
            inventory = {}
            for other in (one for name in case.get("inventory", ()) for one in load(suite.parent / name)):
                namespace = inventory.setdefault("namespace", {}).setdefault(
                    other["metadata"].get("namespace", ""), {}
                )
                kinds = namespace.setdefault(other["apiVersion"], {})
                kinds.setdefault(other["kind"], {})[other["metadata"]["name"]] = other
            review = review_of(load(suite.parent / case["object"])[0])
            yield {"input": {"review": review, "parameters": parameters}, "inventory": inventory}


def places(value, path=()):
    yield path, value
    if type(value) in (dict, list):
        for key in value if type(value) is dict else range(len(value)):
            yield from places(value[key], (*path, key))


def earlier(value):
    if type(value) is dict:
        return {key: earlier(item) for key, item in value.items()}
    return f"{value}-old" if type(value) is str else value


def varied(samples, random):
    """One to three places are removed, repeated, spoilt, or taken from another sample. Some are updates."""
    seen = [place for sample in samples for place in places(sample) if place[0]]
    for _ in range(VARIANTS):
        case = json.loads(json.dumps(random.choice(samples)))
        if random.random() < 0.2:
            review = case["input"]["review"]
            old = review["object"] | {"spec": earlier(review["object"].get("spec"))}
            review |= {"operation": "UPDATE", "oldObject": old, "userInfo": {"username": "a", "groups": []}}
        for _ in range(random.randint(1, 3)):
            parents = [one for one in places(case) if one[0][1:] and type(one[1]) in (dict, list) and one[1]]
            path, parent = random.choice(parents)
            key = random.choice(list(parent) if type(parent) is dict else range(len(parent)))
            near = [(at[-1], value) for at, value in seen if at[:-1] == path] or [(key, parent[key])]
            other_key, other = json.loads(json.dumps(random.choice(near)))
            match random.randrange(4):
                case 0:
                    del parent[key]
                case 1:
                    parent[key] = json.loads(json.dumps(random.choice(ODD)))
                case _ if type(parent) is list:
                    parent.append(other)
                case _:
                    parent[str(other_key)] = other
        yield case


def outcome(rule, case):
    try:
        return rule(case["input"], {"inventory": case["inventory"]})
    except EvaluationError:
        return "conflict"


@pytest.fixture(scope="module", params=SUITES, ids=lambda suite: suite.parent.name)
def template(request):
    modules, samples = modules_of(request.param), list(samples_of(request.param))
    program = compile_modules([Module(text) for text in modules], version="v0")
    cases = [*samples, *varied(samples, Random(request.param.parent.name))]
    return modules, program.packages[0], program.rule(*program.packages[0], "violation"), cases


def test_violations_and_messages_are_opas(template, opa, tmp_path):
    modules, package, rule, cases = template
    for number, text in enumerate(modules):
        (tmp_path / f"{number}.rego").write_text(text)
    query = (
        '[found | {"input": given, "inventory": objects} := input[_]; '
        f"found := data.{'.'.join(package)}.violation with input as given with data.inventory as objects]"
    )

    def ask(batch):
        flags = ("--v0-compatible", "--format=json", "--stdin-input", f"--data={tmp_path}")
        return json.loads(opa("eval", *flags, query, input=json.dumps(batch)).stdout)

    ours = [(case, outcome(rule, case)) for case in cases]
    decided = [(case, found) for case, found in ours if found != "conflict"]
    theirs = ask([case for case, _ in decided])["result"][0]["expressions"][0]["value"]
    for (case, found), wanted in zip(decided, theirs, strict=True):
        assert json.dumps(found, sort_keys=True) == json.dumps(wanted, sort_keys=True), case
    assert {bool(found) for found in theirs} == {True, False}
    # A conflict ends OPA's whole query, so each takes a run of its own.
    for case in [case for case, found in ours if found == "conflict"][:2]:
        assert ask([case])["errors"][0]["code"] == "eval_conflict_error", case


def test_what_a_template_does_not_read_changes_nothing(template):
    _, _, rule, cases = template
    tracer = Tracer()
    tracer.use(rule.trace(tracer.holding("review", request_at()), tracer))
    paths = tracer.paths()

    def spoilt(value, path):
        if not paths.depends_on(path):
            return "spoilt"
        if type(value) is dict:
            return {key: spoilt(item, (*path, key)) for key, item in value.items()}
        return [spoilt(item, (*path, 0)) for item in value] if type(value) is list else value

    assert not paths.depends_on(("object", "metadata", "managedFields"))
    for case in cases[:40]:
        changed = case | {"input": case["input"] | {"review": spoilt(case["input"]["review"], ())}}
        assert outcome(rule, changed) == outcome(rule, case), case
