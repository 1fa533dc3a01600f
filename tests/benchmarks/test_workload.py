"""The benchmark compares languages, which is fair only if they hold the same checks."""

import pytest

from admission.cluster.no_cluster import NoCluster
from admission.documents.document import Document
from admission.engine.decide import admit
from admission.kube.manifest_review import manifest_review
from admission.rule import Status
from admission.values import with_value
from benchmarks.workload import Workload, cel_policies, enforcing, native_policies, pods
from tests.support.shared import shared

APPARMOR = "container.apparmor.security.beta.kubernetes.io/c0"
# Faults that the generated pods never have.
POD_CONTEXTS = (
    {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]},
    {"seLinuxOptions": {"type": "spc_t"}},
    {"seLinuxOptions": {"role": "admin"}},
    {"runAsUser": 0},
)
INIT_CONTEXTS = ({"procMount": "Unmasked"}, {"windowsOptions": {"hostProcess": True}})


def denying(release, manifest):
    denials = admit(release, manifest_review(manifest), NoCluster())[-1].denials
    assert all(result.status is Status.FAIL for result in denials)
    return {result.step.name for result in denials}


@pytest.mark.parametrize("policies", [cel_policies, native_policies])
def test_the_same_policies_deny_each_pod_in_cel_as_in_the_classic_language(policies):
    documents = Workload(shared("bench", "policies")).documents
    classic, cel = enforcing(documents), enforcing(map(Document, policies()))
    good, *manifests = pods(150)
    manifests += [with_value(good, ("spec", "securityContext"), context) for context in POD_CONTEXTS]
    manifests += [
        with_value(good, ("spec", "initContainers"), [{"name": "init", "securityContext": context}])
        for context in INIT_CONTEXTS
    ]
    manifests.append(with_value(good, ("metadata", "annotations"), {APPARMOR: "unconfined"}))

    expected = [denying(classic, manifest) for manifest in manifests]

    assert [denying(cel, manifest) for manifest in manifests] == expected
    assert set().union(*expected) == {step.name for step in classic.steps}
