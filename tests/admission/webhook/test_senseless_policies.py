"""The policy hook refuses a senseless part when it is new."""

from types import SimpleNamespace

import pytest

from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from admission.registration.options import Options
from admission.webhook.policy_views import CheckPolicyView
from tests.admission.policies.kyverno.policies import policy

DENY = "validate: {deny: {}}"
EXEC = f"match: {{any: [{{resources: {{kinds: [Pod/exec]}}}}]}}\n{DENY}"
CHANGES = {  # name: (the stored policy, the new one, whether it is admitted)
    "created": (None, policy(EXEC), False),
    "brought into a sound policy": (policy(DENY), policy(DENY, EXEC), False),
    "stored already, and moved": (policy(EXEC), policy(DENY, EXEC), True),
    "a second one": (policy(EXEC), policy(EXEC, EXEC), False),
}


@pytest.mark.parametrize("old, new, is_admitted", CHANGES.values(), ids=list(CHANGES))
def test_a_change(old, new, is_admitted):
    view = CheckPolicyView()
    view.replica = SimpleNamespace(registration=Options(), release=None)
    answer = view.answer(
        manifest_review(new, Phase.VALIDATE, operation="UPDATE" if old else "CREATE", old=old)
    )
    said = answer["warnings"][0] if is_admitted else answer["status"]["message"]
    assert answer.get("allowed", True) == is_admitted
    assert "Pod/exec is a subresource, which cannot be scanned" in said
