"""Whatever a real apiserver forwards gets a verdict, and what it passes back reaches the user."""

import json
import re
import sys

import pytest

from admission.base import go_json
from devtools.process import wait_until
from tests.support.engine import pod

REVISIONS = "/apis/apps/v1/namespaces/default/controllerrevisions"
POLICY = """
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: revisions}
spec:
  validationFailureAction: Enforce
  background: false
  rules:
    - name: copy
      match: {any: [{resources: {kinds: [ControllerRevision], names: ["good-*"]}}]}
      mutate:
        patchStrategicMerge: {metadata: {annotations: {seen: "x={{ to_string(request.object.data.x) }}"}}}
    - name: refuse
      match: {any: [{resources: {kinds: [ControllerRevision], names: ["bad-*"]}}]}
      validate: {message: "not with {{ request.object.data.x }}", deny: {}}
    - name: count
      match: {any: [{resources: {kinds: [ConfigMap], names: [count]}}]}
      context: [{name: found, apiCall: {urlPath: REVISIONS, jmesPath: "length(items)"}}]
      validate: {message: "there are {{ found }}", deny: {}}
""".replace("REVISIONS", REVISIONS)
BAD = "\N{REPLACEMENT CHARACTER}"
DATA = {  # name: (the raw extension; how Go reads its x)
    "a lone high surrogate": (rb'{"x":"a\ud800b"}', f"a{BAD}b"),
    "a lone low surrogate": (rb'{"x":"\uDC00"}', BAD),
    "a pair after a lone one": (rb'{"x":"\ud800\ud83d\ude00"}', f"{BAD}\U0001f600"),
    "an escaped backslash": (rb'{"x":"\\ud800\\\udc00"}', f"\\ud800\\{BAD}"),
    "a surrogate in a key": (rb'{"\ud800":1,"x":"a"}', "a"),
    "bytes that are no UTF-8": (b'{"x":"\xff\xe2\x82 \xed\xa0\x80"}', f"{BAD * 3} {BAD * 3}"),
    "a tiny number": (b'{"y":-1e-999,"x":"a"}', "a"),
    "hundreds of digits": (b'{"y":' + b"9" * 300 + b',"x":"a"}', "a"),
    "a repeated key": (b'{"x":"first","x":"last"}', "last"),
    "a NUL": (rb'{"x":"a\u0000b"}', "a\0b"),
}


@pytest.fixture(scope="module")
def server(new_control_plane, new_gatehouse, postgres_server):
    env = {"DATABASE_URL": postgres_server.create_database()}
    server = new_gatehouse("--workers=1", cluster=new_control_plane(), env=env)
    server.publish(POLICY)
    return server


def create(server, name, data):
    body = json.dumps({"metadata": {"name": name}, "revision": 1, "data": "DATA"}).encode()
    only_metadata = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
    return server.cluster.request("POST", REVISIONS, body.replace(b'"DATA"', data), headers=only_metadata)


@pytest.fixture(scope="module")
def replies(server):
    return {
        name: [create(server, f"{side}-{number}", data) for side in ("good", "bad")]
        for number, (name, (data, _)) in enumerate(DATA.items())
    }


@pytest.mark.parametrize("name", DATA)
def test_it_is_judged_as_go_reads_it(replies, name):
    (good, bad), seen = replies[name], DATA[name][1]
    assert good.status == 201, good.body
    assert good.body["metadata"]["annotations"]["seen"] == f"x={seen}"
    assert f"not with {seen}".replace("\0", " ") in bad.body["message"]


def test_it_is_logged(server, replies):
    wanted = {(f"{side}-{n}", side == "good") for n in range(len(DATA)) for side in ("good", "bad")}

    def logged():
        return {(row["name"], row["allowed"]) for row in server.decisions() if row["phase"] == "validate"}

    wait_until(lambda: wanted <= logged(), "the decisions")
    for row in server.decisions():
        server.portal.get(f"/admin/log/decision/{row['id']}/").raise_for_status()


def test_a_lookup_reads_it_too(server, replies):
    path = "/api/v1/namespaces/default/configmaps"
    message = server.cluster.request("POST", path, {"metadata": {"name": "count"}}).body["message"]
    assert f"there are {len(DATA)}" in message


def test_a_number_past_a_floats_range_is_larger_than_any_other():
    assert go_json.loads(b"[1e999, -1e999, 7, 0.5]") == [sys.float_info.max, -sys.float_info.max, 7, 0.5]


@pytest.mark.parametrize("text", [b"[NaN]", b"[Infinity]", b'["\n"]', b"[01]", b"\xff", b'["\\\xff"]'])
def test_what_go_refuses_is_refused(text):
    with pytest.raises(ValueError, match=r"."):
        go_json.loads(text)


def test_depth_is_found_behind_a_surrogate():
    with pytest.raises(go_json.TooDeep):
        go_json.loads(rb'["\ud800",' + b"[" * 9000 + b"]" * 9001)


def warning_policy(name, count, length):
    """Its rules warn about the Pod of that name, `count` times in each phase."""
    match = {"any": [{"resources": {"kinds": ["Pod"], "names": [name]}}]}
    rules = []
    for n in range(count):
        patch = {"metadata": {"labels": {f"label-{n}-{'x' * 50}": "a"}}}
        rules.append({"name": f"change-{n}", "match": match, "mutate": {"patchStrategicMerge": patch}})
        rules.append(
            {"name": f"check-{n}", "match": match, "validate": {"message": "é" * length, "deny": {}}}
        )
    metadata = {"name": name, "annotations": {"pod-policies.kyverno.io/autogen-controllers": "none"}}
    return {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": metadata, "spec": {"rules": rules}}  # fmt: skip


WARNINGS = {"few": (3, 600), "many": (60, 100), "long": (30, 4000), "one": (1, 4090)}


@pytest.fixture(scope="module")
def warning_server(server):
    server.publish(*(warning_policy(name, *sizes) for name, sizes in WARNINGS.items()), mode="warn")
    return server


@pytest.mark.parametrize("name", WARNINGS)
def test_each_warning_is_shown_or_counted(warning_server, name):
    count, length = WARNINGS[name]
    reply = warning_server.cluster.request("POST", "/api/v1/namespaces/default/pods", pod(name, "default"))
    text = "\n".join(reply.warnings)
    for rule, where in (("change", "from the mutating steps"), ("check", r"\(decision \w+\)")):
        counted = sum(map(int, re.findall(rf"^and (\d+) more {where}$", text, re.MULTILINE)))
        assert text.count(f"[{name}/{rule}-") + counted == count
        assert (counted > 0) == (count > 3)
    assert ("é" * length in text) == (name in ("few", "many"))
