"""A webhook on loopback, with a path for each behaviour that a test gives it."""

import base64
import json
import threading
from contextlib import contextmanager

from portal.deployment.certificates import certificate_in
from tests.support.loopback import serving

SERVICE_HOST = "guard.policy.svc"
POD_WRITES = {
    "operations": ["CREATE", "UPDATE"],
    "apiGroups": [""],
    "apiVersions": ["v1"],
    "resources": ["pods"],
}


def encoded(value):
    return base64.b64encode(json.dumps(value).encode()).decode()


def patching(*operations):
    return {"allowed": True, "patchType": "JSONPatch", "patch": encoded(operations)}


def labelling(key, value="yes"):
    return patching({"op": "add", "path": f"/metadata/labels/{key}", "value": value})


def denying(**status):
    return {"allowed": False, "status": status}


def hook(name="a.example.com", url="https://127.0.0.1:1/a", ca="", **fields):
    return {
        "name": name,
        "clientConfig": {"url": url, "caBundle": ca},
        "rules": [POD_WRITES],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        **fields,
    }


class HookServer:
    """A behaviour is a `response`, a whole body, an HTTP status, a status with its Retry-After, None to hang
    up, or a function that gives one.
    """

    def __init__(self):
        self.behaviours = []
        self.released = threading.Event()

    def url(self, behaviour):
        self.behaviours.append(behaviour)
        return f"{self.server.url}/{len(self.behaviours) - 1}"

    def hook(self, behaviour, name="a.example.com", **fields):
        return hook(name, self.url(behaviour), self.ca, **fields)

    def hang(self, request):
        self.released.wait(60)
        return {"allowed": True}

    def calls(self, hook):
        """The headers, the review and the client's address of each."""
        client = hook["clientConfig"]
        path = (
            client["service"]["path"] if "service" in client else client["url"].removeprefix(self.server.url)
        )
        calls = (call for call in self.server.calls if call[1].partition("?")[0] == path)
        return [(headers, json.loads(body), address) for _, _, headers, body, address in calls]

    def requests(self, hook):
        return [review["request"] for _, review, _ in self.calls(hook)]

    def respond(self, call):
        review = json.loads(call.body)
        answer = self.behaviours[int(call.path[1:].partition("?")[0])]
        if callable(answer):
            answer = answer(review.get("request") or review["spec"])
        if answer is None:
            call.close_connection = True
        elif type(answer) is int:
            call.reply(answer, b"a private remark")
        elif type(answer) is tuple:
            call.reply(answer[0], **{"Retry-After": answer[1]})
        elif type(answer) is bytes:
            call.reply(200, answer)
        else:
            own = (
                {"response": {"uid": review["request"]["uid"], **answer}}
                if "request" in review
                else {"status": answer}
            )
            call.reply(
                200, json.dumps({"apiVersion": review["apiVersion"], "kind": review["kind"], **own}).encode()
            )


@contextmanager
def hook_server(folder, client_ca=None):
    certificate_in(folder, ["127.0.0.1", SERVICE_HOST])
    hooks = HookServer()
    with serving(hooks.respond, folder, client_ca) as hooks.server:
        hooks.server.socket.listen(256)
        hooks.place = hooks.server.place
        hooks.ca = base64.b64encode((folder / "ca.crt").read_bytes()).decode()
        try:
            yield hooks
        finally:
            hooks.released.set()
