"""Guarantee 13 behind a real apiserver: a marker in each place, and a search of everything that is kept."""

import base64
import json
import signal
import sqlite3
import zipfile
from contextlib import closing

from admission.base.data_folder import DataDir
from admission.spool.batch import decompress, unpack
from devtools.process import wait_until
from tests.portal.log.processes import family, signal_all
from tests.support.engine import pod

MARKER = "m4rk3rv4lu3"
ENCODED = base64.b64encode(MARKER.encode()).decode()
FORMS = [form.encode() for form in (MARKER, ENCODED, MARKER.upper())]
CONTROL = "plain-value-that-is-kept"
FINDINGS = "/admin/findings/finding/"

POLICY = """
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: leaky
  annotations: {pod-policies.kyverno.io/autogen-controllers: none}
spec:
  background: false
  rules:
    - name: quote-a-secret
      match: {any: [{resources: {kinds: [Secret], names: [refused]}}]}
      validate:
        failureAction: Enforce
        message: "{{ base64_decode(request.object.data.password) }} is too weak"
        deny: {}
    - name: copy-into-a-pod
      match: {any: [{resources: {kinds: [Pod], operations: [CREATE]}}]}
      context: &lookup
        - name: password
          apiCall:
            urlPath: /api/v1/namespaces/default/secrets/db
            jmesPath: to_upper(base64_decode(data.password))
      mutate:
        patchStrategicMerge: {metadata: {annotations: {copy: "{{ password }}"}}}
    - name: quote-the-copy
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        failureAction: Audit
        message: "the pod holds {{ request.object.metadata.annotations.copy }}"
        deny: {}
    - name: quote-a-template
      match: {any: [{resources: {kinds: [Deployment]}}]}
      validate:
        failureAction: Audit
        message: "it has {{ to_upper(to_string(request.object.spec.template.spec.containers[0].env)) }}"
        deny: {}
    - name: quote-a-command
      match: {any: [{resources: {kinds: [Pod/exec]}}]}
      validate:
        failureAction: Enforce
        message: "it runs {{ request.object.command }}"
        deny: {}
    - name: quote-a-lookup
      match: {any: [{resources: {kinds: [ConfigMap], names: [refused]}}]}
      context: *lookup
      validate:
        failureAction: Enforce
        message: "looked up {{ password }}"
        deny: {}
"""

REPORTS = """
from pathlib import Path
from portal.clusters.models import only_cluster
from portal.config import config
from portal.reports.making import render
from portal.reports.models import Format, Kind, Report
for kind in Kind.values:
    for format in Format.values:
        Path(f"report-{kind}.{format}").write_bytes(b"".join(render(only_cluster(), Report(kind=kind, format=format), config.log)))
"""


def thing(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}, **fields}


def deployment(name, **variables):
    env = [{"name": key, "value": value} for key, value in variables.items()]
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "a", "image": "a", "env": env}]},
    }
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return thing("Deployment", name, spec=spec) | {"apiVersion": "apps/v1"}


def files(folder):
    found = {}
    for path in folder.rglob("*"):
        try:
            found[f"the file {path}"] = path.read_bytes()
        except OSError:
            continue  # a folder, a socket, or gone
    return found


def messages(data):
    """Each decoded all the way down."""
    found = {}
    for path in data.broker.rglob("*.msg"):
        envelope = json.loads(path.read_text())
        if envelope["headers"]["task"] == "gatehouse.store":
            (message,), *_ = json.loads(base64.b64decode(envelope["body"]))
            batch = unpack(message)
            pieces = [*batch.bodies.values(), *(one.detail for part in batch.parts for one in part.decisions)]
            found[f"the message {path.name}"] = message.encode() + b"".join(map(decompress, pieces))
    return found


def tables(data):
    with closing(sqlite3.connect(data.database, timeout=60)) as connection:
        found = {"a table": "\n".join(connection.iterdump()).encode()}
        compressed = connection.execute("SELECT detail FROM log_decision UNION ALL SELECT data FROM log_body")
        return found | {"a compressed column": b"".join(decompress(piece) for (piece,) in compressed)}


def unzipped(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_no_file_table_message_page_or_download_holds_the_marker(new_control_plane, new_gatehouse):
    cluster = new_control_plane()
    server = new_gatehouse(cluster=cluster, env={"GATEHOUSE_LOG_SHOW": "ConfigMap:/data/other"})
    data = DataDir(server.data)
    server.publish(POLICY)

    def apply(manifest, *flags):
        return cluster.kubectl("apply", "-f", "-", *flags, input=json.dumps(manifest))

    # With the worker held, the spool and the broker keep everything for the search.
    workers = signal_all(family(server.process.pid, "gh-quick"), signal.SIGSTOP)
    try:
        assert apply(thing("Secret", "db", stringData={"password": MARKER})).returncode == 0
        assert apply(thing("Secret", "db", data={"password": ENCODED, "second": ENCODED})).returncode == 0
        assert f"{MARKER} is too weak" in apply(thing("Secret", "refused", data={"password": ENCODED})).stderr
        assert MARKER.upper() in apply(pod(namespace="default"), "-o", "json").stdout
        assert cluster.kubectl("label", "pod", "web", "seen=yes").returncode == 0
        assert apply(deployment("named", DB_PASSWORD=MARKER)).returncode == 0
        assert apply(deployment("url", DB=f"postgres://app:{MARKER}@db/shop")).returncode == 0
        refused = cluster.request(
            "POST", f"/api/v1/namespaces/default/pods/web/exec?command={MARKER}&stdout=true"
        )
        assert MARKER in refused.body["message"]
        copying = thing("Secret", "copied", data={"password": ENCODED})
        copying["metadata"]["annotations"] = {"example.com/before": MARKER}
        assert apply(copying).returncode == 0
        assert f"looked up {MARKER.upper()}" in apply(thing("ConfigMap", "refused")).stderr
        assert (
            apply(thing("ConfigMap", "listed", data={"password": MARKER, "other": CONTROL})).returncode == 0
        )
        wait_until(lambda: messages(data), "a batch in the broker")
        kept = files(server.folder) | messages(data)
        assert any(CONTROL.encode() in content for content in files(data.spool).values())
    finally:
        signal_all(workers, signal.SIGCONT)

    wait_until(lambda: not [*data.spool.glob("*.allowed"), *data.spool.glob("*.denied")], "an empty spool")
    rows = server.decisions("--full")
    pages = [f"{row['id']}/change/{query}" for row in rows for query in ("", "?download")]
    for page in ("", "?download=csv", "?download=jsonl", *pages):
        kept[f"the page {page}"] = server.portal.get(f"/admin/log/decision/{page}").raise_for_status().content
    wait_until(lambda: "quote-the-copy" in server.portal.get(FINDINGS).text, "a finding")
    wait_until(lambda: "quote-a-template" in cluster.kubectl("get", "events").stdout, "an Event")
    kept["the Events"] = cluster.kubectl("get", "events", "-o", "json").stdout.encode()
    kept["the findings"] = server.portal.get(FINDINGS).content
    server.run("manage", "shell", "--no-imports", "-c", REPORTS)
    for path in server.folder.glob("report-*"):
        kept[f"the report {path.name}"] = unzipped(path) if path.suffix == ".xlsx" else path.read_bytes()
    replayed = server.run("replay", "-", "--output=json", input=POLICY.replace("Audit", "Enforce"))
    kept["the replay"] = replayed.stdout.encode()
    kept |= tables(data) | {f"{name}, later": content for name, content in files(server.folder).items()}
    kept["the export"] = json.dumps(rows).encode()

    assert {(row["kind"], row["name"], row["result"]) for row in rows} >= {
        ("Secret", "db", "allowed"),
        ("Secret", "refused", "denied"),
        ("Pod", "web", "patched"),
        ("Pod", "web", "audited"),
        ("ConfigMap", "refused", "denied"),
        ("Deployment", "named", "audited"),
        ("Deployment", "url", "audited"),
        ("PodExecOptions", "web", "denied"),
    }
    made = [content for place, content in kept.items() if place.startswith(("the report", "the replay"))]
    assert [b"leaky" in content for content in made] == [True] * 16
    assert CONTROL.encode() in kept["a compressed column"]
    assert [place for place, content in kept.items() if any(form in content for form in FORMS)] == []
