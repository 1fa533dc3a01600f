"""Steps that call an outside webhook, and a way to run them."""

import base64

from admission.cluster.connection import Connection
from admission.cluster.live import Surroundings
from admission.cluster.queries import Get
from admission.engine.decide import decide
from admission.engine.reply import response
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Origin, Phase
from tests.support.engine import chain, pod, release_of

VALIDATING, MUTATING = "ValidatingAdmissionWebhook", "MutatingAdmissionWebhook"
POD = pod(labels={"team": "shop"})


def step(*webhooks, plugin=VALIDATING, config=None, **fields):
    return {"plugin": plugin, "config": {"webhooks": list(webhooks), **(config or {})}, **fields}


def run(cluster, *steps, obj=POD, request=None, beside=(), may_write=True, **options):
    phase = Phase.MUTATE if steps[0]["plugin"] == MUTATING else Phase.VALIDATE
    review = manifest_review(
        obj, phase, **{"origin": Origin.APISERVER, "uid": "from-the-apiserver", **(request or {})}
    )
    return decide(release_of(chain(*steps), *beside), review, cluster, may_write=may_write, **options)


def message(decision):
    return response(decision)["status"]["message"]


class WithSecrets(Surroundings):
    def __init__(self, host, secrets):
        super().__init__(Connection(allowed_hosts=(host,), allowed_secrets=("policy/*",)))
        self.secrets = secrets

    def answer(self, query, deadline):
        if not isinstance(query, Get):
            return super().answer(query, deadline)
        data = self.secrets.get(query.name)
        return data and {
            "data": {key: base64.b64encode(text.encode()).decode() for key, text in data.items()}
        }


def backend(hooks, behaviour, **fields):
    policy = {"url": hooks.url(behaviour), "caBundle": hooks.ca, "retryBackoff": 1, **fields}
    return {"plugin": "ImagePolicyWebhook", "config": {"imagePolicy": policy}}
