"""The views behind the pair of hooks that `engine/reinvocation.py` describes."""

import base64

import orjson

from admission.base.limits import Deadline
from admission.engine.reinvocation import announcing_patch, without_announcement
from admission.kube.patch import Patch
from admission.kube.review import Review
from admission.values import JsonObject
from admission.webhook.views import MutateView, Reply, review_reply


class AnnounceView(MutateView):
    """It runs no step, so there is no decision to record."""

    def _answer(self, version: str, review: Review, seats: int, deadline: Deadline, arrived: float) -> Reply:
        answer = {"uid": review.uid, "allowed": True}
        return review_reply(version, _patched_first(answer, announcing_patch(review)))


class AnnouncedView(MutateView):
    def _answer(self, version: str, review: Review, seats: int, deadline: Deadline, arrived: float) -> Reply:
        review, removal = without_announcement(review)
        reply = super()._answer(version, review, seats, deadline, arrived)
        if not removal or reply.status_code != 200:
            return reply
        return review_reply(version, _patched_first(orjson.loads(reply.body)["response"], removal))


def _patched_first(answer: JsonObject, patch: Patch) -> JsonObject:
    if not (patch and answer["allowed"]):
        return answer
    rest = orjson.loads(base64.b64decode(answer["patch"])) if "patch" in answer else []
    whole = base64.b64encode(orjson.dumps([*patch, *rest])).decode()
    return answer | {"patchType": "JSONPatch", "patch": whole}
