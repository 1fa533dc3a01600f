"""Examples for the webhook plugins. tests/admission/plugins/outside_webhooks has those that need a server."""

from admission.plugins.outside_webhooks.queries import Callout
from tests.admission.plugins.examples import Example
from tests.admission.plugins.outside_webhooks.hook_server import POD_WRITES, hook
from tests.support.engine import Answers, pod


class Answering(Answers):
    def __init__(self, answer):
        super().__init__()
        self.given = answer

    def answer(self, query, deadline):
        return self.given if isinstance(query, Callout) else super().answer(query, deadline)


def answered(answer, webhook=None, **rest):
    return Example(pod(), {"webhooks": [webhook or hook()]}, cluster=Answering(answer), **rest)


VERDICTS = {
    "allowed": answered({"allowed": True}),
    "denied": answered({"allowed": False}, refused=[""]),
    "for another resource": answered(
        {"allowed": False}, hook(rules=[POD_WRITES | {"resources": ["services"]}])
    ),
}
