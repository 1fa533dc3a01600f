"""What webhooks answer, and the status that the client gets under Fail and under Ignore.

test_calls.py holds Gatehouse to this, and test_beside_apiserver.py holds kube-apiserver to it.
"""

import json

from tests.admission.plugins.outside_webhooks.hook_server import denying, encoded, labelling, patching

ALLOWED, FAILED_CALL, BAD_PATCH = (201, 201), (500, 201), (500, 500)
YES = {"allowed": True}


def whole(**review):
    return lambda request: json.dumps(review | {"response": YES | {"uid": request["uid"]}}).encode()


EITHER = {  # name: (behaviour, statuses, part of our message)
    "allows": (YES, ALLOWED, ""),
    "unknown keys and nulls": (YES | {"mood": 1, "status": None, "patch": None}, ALLOWED, ""),
    "denies": (denying(message="no", code=409, reason="Conflict"), (409, 409), "request: no (status 409)"),
    "denies with a reason only": (denying(reason="Closed"), (400, 400), "denied the request: Closed"),
    "denies with a low code": (denying(message="no", code=200), (400, 400), "denied the request: no"),
    "denies with no status": ({"allowed": False}, (400, 400), "denied the request without explanation"),
    "leaves out allowed": ({"Allowed": True}, (400, 400), "without explanation"),
    "allowed as text": ({"allowed": "true"}, FAILED_CALL, "response.allowed has the wrong type"),
    "a number as an annotation": (YES | {"auditAnnotations": {"a": 1}}, FAILED_CALL, "wrong type"),
    "another uid": (YES | {"uid": "other"}, FAILED_CALL, "uid is not the request's"),
    "no kind": (whole(apiVersion="admission.k8s.io/v1"), FAILED_CALL, "not an AdmissionReview"),
    "no response": (b"{}", FAILED_CALL, "it has no response"),
    "not JSON": (b"<html>a private remark", FAILED_CALL, "it is not JSON"),
    "a list": (b"[]", FAILED_CALL, "not a JSON object"),
    "an empty body": (b"", FAILED_CALL, "it is not JSON"),
    "HTTP 403": (403, FAILED_CALL, "HTTP status 403"),
    "HTTP 500": (500, FAILED_CALL, "HTTP status 500"),
    "hangs up": (None, FAILED_CALL, "failed calling the webhook"),
    "a denial with a stray patchType": (denying() | {"patchType": "JSONPatch"}, FAILED_CALL, "patchType"),
}
VALIDATING = EITHER | {"a patch, even an empty one": (patching(), FAILED_CALL, "may give no patch")}
MUTATING = EITHER | {
    "patches": (labelling("a~1b"), ALLOWED, ""),
    "an empty patch": (patching(), ALLOWED, ""),
    "replaces a missing key": (
        patching({"op": "replace", "path": "/metadata/labels/b", "value": "c"}),
        ALLOWED,
        "",
    ),
    "index -1": (patching({"op": "replace", "path": "/spec/containers/-1/image", "value": "b"}), ALLOWED, ""),
    "denies with a patch": (labelling("a") | {"allowed": False}, (400, 400), "without explanation"),
    "no patchType": (YES | {"patch": encoded([])}, FAILED_CALL, "must come together"),
    "another patchType": (labelling("a") | {"patchType": "Merge"}, FAILED_CALL, "not JSONPatch"),
    "not base64": (patching() | {"patch": "[]"}, FAILED_CALL, "not base64"),
    "a map as the patch": (patching() | {"patch": encoded({"a": 1})}, FAILED_CALL, "not a list"),
    "a missing parent": (patching({"op": "add", "path": "/a/b", "value": 1}), BAD_PATCH, "cannot add /a/b"),
    "removes a missing key": (patching({"op": "remove", "path": "/a"}), BAD_PATCH, "cannot remove /a"),
    "a failed test": (patching({"op": "test", "path": "/kind", "value": "Job"}), BAD_PATCH, "test of /kind"),
    "an unknown operation": (patching({"op": "swap", "path": "/kind"}), BAD_PATCH, "no operation 'swap'"),
}
ROWS = {
    f"{plugin}: {title}": (plugin, *row)
    for plugin, table in (("ValidatingAdmissionWebhook", VALIDATING), ("MutatingAdmissionWebhook", MUTATING))
    for title, row in table.items()
}
