"""Time for a review that calls ten validating webhooks of 100 ms each, beside one that calls a single one.

Run `python -m benchmarks.hooks`. The exit status is 1 unless ten take under twice as long.
"""

import json
import ssl
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from admission.kube.manifest_review import manifest_review
from admission.values import JsonObject
from devtools.gatehouse import Gatehouse
from portal.deployment.certificates import certificate_in

TARGET = 2
ROUNDS = 30
HOOK_SECONDS = 0.1
HEAD = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
COUNTS = {"configmaps": 1, "pods": 10}


class Hook(BaseHTTPRequestHandler):
    """It warns with its path, which shows the client that it was called."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        uid = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]["uid"]
        time.sleep(HOOK_SECONDS)
        body = json.dumps(
            HEAD | {"response": {"uid": uid, "allowed": True, "warnings": [self.path]}}
        ).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    pair = certificate_in(folder, ["127.0.0.1"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pair.certificate, pair.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def chain(place: str, ca: str) -> JsonObject:
    webhooks = [
        {
            "name": f"{resource}-{number}.example.com",
            "clientConfig": {"url": f"https://{place}/{resource}/{number}", "caBundle": ca},
            "rules": [
                {"operations": ["*"], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]}
            ],
            "sideEffects": "None",
        }
        for resource, count in COUNTS.items()
        for number in range(count)
    ]
    spec = {"steps": [{"plugin": "ValidatingAdmissionWebhook", "config": {"webhooks": webhooks}}]}
    return {"apiVersion": "gatehouse.dev/v1", "kind": "Chain", "metadata": {"name": "hooks"}, "spec": spec}


def timed(gatehouse: Gatehouse, kind: str) -> float:
    review = manifest_review({"apiVersion": "v1", "kind": kind, "metadata": {"name": "web"}})
    started = time.perf_counter()
    response = gatehouse.review(HEAD | {"request": review.request})
    seconds = time.perf_counter() - started
    if not response["allowed"] or len(response["warnings"]) != COUNTS[review.route.resource]:
        raise SystemExit(f"not every webhook answered: {response}")
    return seconds


def main() -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder)) as place,
        Gatehouse("--workers=1", f"--allow-host={place}") as gatehouse,
    ):
        gatehouse.publish(chain(place, Path(folder, "ca.crt").read_text()))
        rounds = [[timed(gatehouse, kind) for kind in ("ConfigMap", "Pod")] for _ in range(ROUNDS)]
    one, ten = map(statistics.median, zip(*rounds, strict=True))
    print(f"Median of {ROUNDS} reviews: one webhook {one * 1000:.0f} ms, ten {ten * 1000:.0f} ms.")
    print(f"Ten take {ten / one:.2f} times as long as one.")
    return int(ten / one >= TARGET)


if __name__ == "__main__":
    sys.exit(main())
