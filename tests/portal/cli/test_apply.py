"""`gatehouse apply`, as a user runs it."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
import yaml

from admission.base.errors import Invalid
from admission.documents.yaml import dump_value
from admission.offline.output.findings import VERDICTS
from devtools.environment import clean_environment
from tests.admission.policies.cel.support import named, validator
from tests.portal.cli.samples import BAD, CLOSED_TIER, GOOD, TIER_LOOKUP, denying, labelling, policy
from tests.support.engine import chain, pod, release_of
from tests.support.loopback import serving
from tests.support.policies import label_policy
from tests.support.shared import shared

FILES = {"p.yaml": label_policy(), "r.yaml": [GOOD, BAD]}
APPLY = "apply p.yaml -r r.yaml"
FAILURE = (
    "r.yaml:18: fail: Pod shop/bad: [require-team/check] metadata.labels.team: the label team is required"
)
EXCEPTION = {
    "apiVersion": "kyverno.io/v2",
    "kind": "PolicyException",
    "metadata": {"name": "e"},
    "spec": {
        "exceptions": [{"policyName": "require-team", "ruleNames": ["check"]}],
        "match": {"any": [{"resources": {"names": ["bad"]}}]},
    },
}
IN_JSON = {
    "apiVersion": "policies.kyverno.io/v1",
    "kind": "ValidatingPolicy",
    "metadata": {"name": "small"},
    "spec": {"evaluation": {"mode": "JSON"}, "validations": [{"expression": "object.size < 3"}]},
}


def closing(*counts):
    return ", ".join(f"{verdict}: {count}" for verdict, count in zip(VERDICTS, counts, strict=True))


def test_a_violation_has_its_file_and_line(run):
    result = run(APPLY, FILES)
    first, *rest = result.stdout.splitlines()
    assert first.startswith(FAILURE)
    assert (rest, result.exit_code) == (["", "pass: 1, fail: 1, warn: 0, error: 0, skip: 0"], 1)


AUDIT = {"p.yaml": label_policy(action="Audit")}
UNSCORED = policy(annotations={"policies.kyverno.io/scored": "false"}, validate={"deny": {}})
COUNTS = {  # name: (flags, files, counts, exit status)
    "an audit fails": ("", AUDIT, (1, 1, 0, 0, 0), 1),
    "--audit-warn": ("--audit-warn", AUDIT, (1, 0, 1, 0, 0), 0),
    "--audit-warn on an enforcing rule": ("--audit-warn", {}, (1, 1, 0, 0, 0), 1),
    "--warn-exit-code": ("--audit-warn --warn-exit-code 3", AUDIT, (1, 0, 1, 0, 0), 3),
    "--warn-no-pass": ("--warn-exit-code 3 --warn-no-pass", {"r.yaml": CLOSED_TIER}, (0, 0, 0, 0, 0), 3),
    "an unscored policy": ("", {"p.yaml": UNSCORED}, (0, 0, 2, 0, 0), 0),
    "an exception": ("-e e.yaml", {"e.yaml": EXCEPTION}, (1, 0, 0, 0, 1), 0),
    "one among the resources": ("--exceptions-with-resources", {"r.yaml": [BAD, EXCEPTION]}, (0, 0, 0, 0, 1), 0),
    "--set": ("--set a=b,limits.data.tier=closed", {"p.yaml": TIER_LOOKUP}, (0, 2, 0, 0, 0), 1),
    "a lookup with no answer": ("", {"p.yaml": TIER_LOOKUP}, (0, 0, 0, 2, 0), 1),
    "a mutator feeds a validator": ("", {"p.yaml": [label_policy(), labelling(team="shop")]}, (3, 0, 0, 0, 1), 0),
    "a list of files": ("-r a.yaml,b.yaml", {"a.yaml": pod("a"), "b.yaml": pod("b")}, (1, 3, 0, 0, 0), 1),
}  # fmt: skip
OURS_ALONE = {
    "--mode warn": ("--mode warn", {}, (1, 0, 1, 0, 0), 0),
    "--mode off": ("--mode off", {}, (0, 0, 0, 0, 0), 0),
    "a chain": ("", {"p.yaml": [label_policy(), chain({"plugin": "AddAutoscalerAnnotation"}, {"policy": "require-team", "mode": "warn"})]}, (3, 0, 1, 0, 0), 0),
    "--context-file": ("--context-file c.yaml", {"p.yaml": TIER_LOOKUP, "c.yaml": CLOSED_TIER}, (0, 2, 0, 0, 0), 1),
    "--namespace": ("-n bank", {"p.yaml": denying("{{ request.namespace }}", "bank"), "r.yaml": [GOOD, pod(namespace="")]}, (1, 1, 0, 0, 0), 1),
    "a folder with other YAML": ("-r d", {"d/a.yml": BAD, "d/values.yaml": "replicas: 1", "d/patch.json": "[]"}, (1, 2, 0, 0, 0), 1),
}  # fmt: skip


@pytest.mark.parametrize("name", COUNTS | OURS_ALONE)
def test_counts_and_exit_status(run, name):
    flags, files, counts, status = (COUNTS | OURS_ALONE)[name]
    result = run(f"{APPLY} {flags}", FILES | files)
    assert (result.stdout.splitlines()[-1], result.exit_code) == (closing(*counts), status)


@pytest.mark.servers
@pytest.mark.parametrize("name", COUNTS)
def test_kyverno_counts_the_same(run, kyverno, tmp_path, name):
    flags, files, counts, status = COUNTS[name]
    run("apply --help", FILES | files)
    result = kyverno(*f"{APPLY} {flags}".split(), cwd=tmp_path)
    assert closing(*counts) in result.stdout
    assert result.returncode == status


def test_a_json_payload(run):
    result = run(
        "apply p.yaml --json a.json,b.json",
        {"p.yaml": IN_JSON, "a.json": '{"size": 1}', "b.json": '{"size": 5}'},
    )
    assert result.stdout.startswith("b.json:1: fail: payload: [small")
    assert result.stdout.endswith(closing(1, 1, 0, 0, 0) + "\n")


SPELLINGS = {
    "YAML": (dump_value(GOOD) + "---\n" + dump_value(BAD)).encode(),
    "UTF-16 with CRLF": (dump_value(GOOD) + "---\n" + dump_value(BAD)).replace("\n", "\r\n").encode("utf-16"),
    "JSON lines": f"{json.dumps(GOOD)}\n{json.dumps(BAD)}\n".encode(),
    "as jq prints": f"{json.dumps(GOOD, indent=2)}\n{json.dumps(BAD, indent=2)}".encode("utf-8-sig"),
    "a List": dump_value({"apiVersion": "v1", "kind": "List", "items": [GOOD, BAD]}).encode(),
}


@pytest.mark.parametrize("block", [7, 4096])
@pytest.mark.parametrize("raw", SPELLINGS.values(), ids=list(SPELLINGS))
def test_standard_input_in_any_spelling(run, monkeypatch, raw, block):
    monkeypatch.setattr("admission.documents.reader._BLOCK", block)
    first, *_, last = run("apply p.yaml -r -", FILES, input=raw).stdout.splitlines()
    source, line, _ = first.split(":", 2)
    lines = raw.decode(json.detect_encoding(raw)).splitlines()
    assert (source, last) == ("<stdin>", closing(1, 1, 0, 0, 0))
    assert int(line) == max(number for number, text in enumerate(lines, 1) if "labels" in text)


@pytest.mark.parametrize("spelling", ["YAML", "JSON lines"])
def test_the_limit_on_size_is_a_documents(run, monkeypatch, spelling):
    monkeypatch.setattr("admission.documents.reader.MAX_FILE_BYTES", 1000)
    monkeypatch.setattr("admission.documents.reader._BLOCK", 200)
    many = (SPELLINGS[spelling] + b"---\n" * (spelling == "YAML")) * 20
    result = run("apply p.yaml -r -", FILES, input=many + json.dumps(pod("x" * 2000)).encode())
    assert result.stdout.endswith(closing(20, 20, 0, 0, 0) + "\n")
    assert "the document is past the limit" in result.stderr


BAD_RESOURCES = {
    "a: [": "r.yaml:1: this is not valid YAML",
    "```yaml": "remove the Markdown fence",
    '// exported\n{\n  "kind": "Pod"\n}': "remove the // comment",
    "a:\xa0b\nc: d": "replace the no-break space",
    "{{- if .Values.on }}": "render the template",
    b"a: caf\xe9": "r.yaml:1: the file is not UTF-8",
    "just words": "a document is a list or plain text",
    "{apiVersion: v1, metadata: {}}": "the field 'kind' is missing",
    "{apiVersion: v1, kind: pod}": "did you mean 'Pod'?",
    "{apiVersion: apps/v1, kind: Deploymnet}": "did you mean 'Deployment'?",
    "{apiVersion: v1, kind: Pod, metadata: x}": "metadata: this is not a map",
    "{apiVersion: v1, kind: Pod, metadata: {name: 1}}": "metadata.name: this is not text",
}


@pytest.mark.parametrize("text", BAD_RESOURCES)
def test_a_bad_resource_hides_no_other(run, text):
    raw = text if isinstance(text, bytes) else text.encode()
    result = run(APPLY, FILES | {"r.yaml": [raw + b"\n", GOOD, BAD]})
    assert BAD_RESOURCES[text] in result.stderr
    assert (result.stdout.splitlines()[-1], result.exit_code) == (closing(1, 1, 0, 0, 0), 2)


REFUSED = {
    "apply p.yaml": "give resources with -r",
    "apply p.yaml --cluster": "kubectl's own context is never used",
    "apply p.yaml -r gone.yaml": "gone.yaml: cannot be read",
    "apply p.yaml -r -": "there is no manifest in -",
    "apply - -r -": "standard input can be read only once",
    "apply r.yaml -r r.yaml": "there is no policy or chain in r.yaml",
    "apply p.yaml --kubeconfig r.yaml": "kubeconfig",
    f"{APPLY} --set a": "'a' is not NAME=VALUE",
    f"{APPLY} -o r.yaml": "would overwrite an input",
    f"{APPLY} -o p.yaml/x.yaml": "cannot be written",
    f"{APPLY} -f p.yaml": "there is no field 'spec'",
}


@pytest.mark.parametrize("command", REFUSED)
def test_bad_input(run, command):
    result = run(command, FILES)
    assert result.exit_code == 2
    assert REFUSED[command] in result.stderr


BROKEN_CEL = {  # name: (the policy, the exit status, what standard error says)
    "a message": (validator({"expression": "false", "messageExpression": "No pods"}), 1, "Warning"),
    "unused variables": (validator("variables.b", variables=named(a="1 +", b="false", c="=>")), 1, "unused"),
    "a variable in use": (validator("variables.a", variables=named(a="1 +")), 2, "Error"),
    "a validation": (validator("false", "1 +"), 2, "Error"),
}


@pytest.mark.parametrize("document, status, message", BROKEN_CEL.values(), ids=list(BROKEN_CEL))
def test_cel_that_decides_nothing_may_be_broken_but_not_saved(run, document, status, message):
    result = run(APPLY, FILES | {"p.yaml": document})
    assert (result.exit_code, message in result.stderr) == (status, True)
    assert ("fail: 2," in result.stdout) == (status == 1)
    with pytest.raises(Invalid, match="syntax error"):
        release_of(document)


@pytest.mark.parametrize("allowed, counts", [(True, "fail: 2, warn: 0, error: 0"), (False, "error: 2")])
def test_only_an_allowed_host_is_called(run, allowed, counts):
    with serving(lambda call: call.reply(body=b'{"closed": true}')) as server:
        context = [{"name": "shop", "apiCall": {"service": {"url": server.url}}}]
        files = FILES | {"p.yaml": denying("{{ shop.closed }}", True, context=context)}
        result = run(f"{APPLY} --allow-host {server.place}" if allowed else APPLY, files)
    assert counts in result.stdout
    assert (bool(server.calls), "--allow-host" in result.stdout) == (allowed, not allowed)


def test_mutated_manifests(run, tmp_path):
    homeless = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "../up"}}
    mutated = homeless | {"metadata": {"name": "../up", "labels": {"team": "shop"}}}
    shown = run(APPLY, {"p.yaml": labelling(team="shop"), "r.yaml": [homeless, GOOD]}).stdout
    assert shown.startswith(f"# Mutated: Pod default/../up (r.yaml:1)\n{dump_value(mutated)}---\n\npass")
    assert list(yaml.safe_load_all(run(f"{APPLY} --stdin").stdout)) == [mutated, GOOD, None]
    for output, file in (("out.yaml", "out.yaml"), ("out", "out/.._up-mutated.yaml")):
        run(f"{APPLY} -o {output}")
        assert list(yaml.safe_load_all((tmp_path / file).read_text())) == [mutated, None]


def test_explain(run):
    output = run(f"{APPLY} --explain", FILES | {"r.yaml": [GOOD, CLOSED_TIER]}).stdout
    assert "r.yaml:1: pass: Pod shop/good: [require-team/check] matched in enforce mode\n" in output
    assert "unmatched: ConfigMap shop/limits: [require-team/check] the rule does not cover the kind" in output


@pytest.mark.parametrize("form, load", [("json", json.loads), ("yaml", yaml.safe_load)])
def test_structured_output(run, form, load):
    reference = {"apiVersion": "v1", "kind": "Pod", "namespace": "shop", "name": "bad"}
    summary = {"pass": 1, "fail": 1, "warn": 0, "error": 0, "skip": 0}
    own = load(run(f"{APPLY} -o {form}", FILES).stdout)
    _, row = own["results"]
    assert (row["resource"], row["result"], own["summary"]) == (reference, "fail", summary)
    assert (row["file"], row["violations"][0]["line"]) == ("r.yaml", 18)
    report = load(run(f"{APPLY} -p --output-format {form}").stdout)
    _, entry = report["results"]
    assert (report["kind"], report["summary"]) == ("ClusterPolicyReport", summary)
    assert (entry["rule"], entry["result"], entry["resources"]) == ("check", "fail", [reference])
    assert load(run(f"{APPLY} -o {form} --mode off").stdout)["results"] == []


def test_sarif(run):
    [found] = json.loads(run(f"{APPLY} -o sarif", FILES).stdout)["runs"]
    [result], [rule] = found["results"], found["tool"]["driver"]["rules"]
    assert (result["ruleId"], rule["id"], result["level"]) == (
        "require-team/check",
        "require-team/check",
        "error",
    )
    place = result["locations"][0]["physicalLocation"]
    assert place == {"artifactLocation": {"uri": "r.yaml"}, "region": {"startLine": 18}}


@pytest.mark.parametrize("flags", ["", "--explain", "--stdin", "-o json", "-o sarif", "-p"])
def test_control_characters_do_not_reach_the_terminal(run, flags):
    controls = "\x1b\x07\r\x9b\u202e"
    echoing = policy("echo", validate={"message": "{{ request.object.metadata.name }}", "deny": {}})
    resources = [pod(f"a{controls}b"), {"apiVersion": "v1", "kind": controls}]
    result = run(f"{APPLY} {flags}", {"p.yaml": [echoing, labelling(a="b")], "r.yaml": resources})
    assert "a\\" in result.stdout
    assert set(controls).isdisjoint((result.stdout_bytes + result.stderr_bytes).decode())


def test_progress_shows_on_a_terminal_and_nothing_heavy_is_imported(run, tmp_path):
    run("apply --help", FILES)
    script = """
import sys, portal.cli, portal.cli.progress, portal.cli.commands.test
portal.cli.progress._INTERVAL_SECONDS = 0
portal.cli.main.main(["apply", "p.yaml", "-r", "r.yaml", "--mode", "warn"], standalone_mode=False)
print({"django", "kubernetes", "httpx", "cryptography", "lark"} & set(sys.modules))
"""
    screen, terminal = pty.openpty()
    output = subprocess.check_output([sys.executable, "-c", script], stderr=terminal, env=clean_environment())
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as reader, suppress(OSError):
        while piece := reader.read(4096):
            shown += piece
    assert shown.endswith(b"Checked 2 resources; 0 failures\r\x1b[K")
    assert output.endswith(b"set()\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["p.yaml", "r.yaml"]


@pytest.mark.servers
def test_the_benchmarks_pods_count_as_in_kyverno(run, kyverno, tmp_path):
    pods = subprocess.check_output([sys.executable, shared("bench", "make-pods"), "40"]).splitlines()
    command = f"apply {shared('bench', 'policies')} -r r.yaml"
    ours = run(command, {"r.yaml": list(map(json.loads, pods))}).stdout.splitlines()[-1]
    assert ours == kyverno(*command.split(), cwd=tmp_path).stdout.splitlines()[-1].strip()


def test_on_a_cluster(run, control_plane):
    namespace = "apply-on-a-cluster"
    maps = [
        CLOSED_TIER | {"metadata": {"name": name, "namespace": namespace}} for name in ("limits", "other")
    ]
    home = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": {"live": "y"}}}
    assert control_plane.request("POST", "/api/v1/namespaces", home).status == 201
    for one in maps:
        assert control_plane.request("POST", f"/api/v1/namespaces/{namespace}/configmaps", one).status == 201
    document = denying(
        "{{ limits.data.tier }}",
        "closed",
        match={"resources": {"kinds": ["ConfigMap"], "namespaceSelector": {"matchLabels": {"live": "y"}}}},
        context=[{"name": "limits", "configMap": {"name": "limits", "namespace": namespace}}],
    )
    command = f"apply p.yaml --kubeconfig {control_plane.kubeconfig}"
    everything = run(command, {"p.yaml": document, "r.yaml": maps[1]}).stdout
    assert everything.startswith(f"fail: ConfigMap {namespace}/limits: [p/r] denied")
    assert everything.endswith(closing(0, 2, 0, 0, 0) + "\n")
    for flags in (f"--cluster -n {namespace} -r other", "-r r.yaml"):
        assert run(f"{command} {flags}").stdout.endswith(closing(0, 1, 0, 0, 0) + "\n")
    forbidden = run(f"apply p.yaml --kubeconfig {control_plane.dev_kubeconfig}")
    assert forbidden.exit_code == 2
    assert "configmaps: cannot be listed" in forbidden.stderr
