"""AdmissionReviews to send to a running webhook."""

import base64
import json
from uuid import uuid4

from tests.support.shared import shared


def captured(name="pod-create", **request):
    """A review as kube-apiserver sent it, with a new uid and these fields of its request changed."""
    review = json.loads(shared("data", "reviews", f"{name}.json").read_text())
    review["request"] |= {"uid": str(uuid4()), **request}
    return review


def patch_of(response):
    return json.loads(base64.b64decode(response.get("patch", "")) or "[]")
