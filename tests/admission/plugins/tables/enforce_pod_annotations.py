import pytest

from admission.base.errors import Invalid
from admission.releases.installed_plugins import find_plugin
from tests.admission.plugins.examples import Example, manifest, messages
from tests.support.engine import pod

RULES = {
    "annotations": {
        "owner": None,
        "tier": {"oneOf": ["web"]},
        "ticket": {"regex": "^OPS-"},
        "host": {"dnsName": True},
    }
}
GOOD = {"owner": "", "tier": "web", "ticket": "OPS-1", "host": "db.example.com"}
OWNER = {"annotations": ["owner"]}
IN_TEMPLATE = "spec.template.metadata.annotations.owner"

EXAMPLES = {
    "all match": Example(pod(annotations=GOOD), RULES),
    "all missing": Example(pod(), RULES, [f"metadata.annotations.{key}" for key in GOOD]),
    **{
        f"bad {key}": Example(pod(annotations=GOOD | {key: "a b"}), RULES, [f"metadata.annotations.{key}"])
        for key in ("tier", "ticket", "host")
    },
    "case matters": Example(pod(annotations={"Owner": "a"}), OWNER, ["metadata.annotations.owner"]),
    **{
        kind: Example(manifest("apps/v1", kind, annotations=GOOD), OWNER, [IN_TEMPLATE])
        for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
    },
    "Job": Example(manifest("batch/v1", "Job"), OWNER, [IN_TEMPLATE]),
    "CronJob": Example(manifest("batch/v1", "CronJob"), OWNER, [f"spec.jobTemplate.{IN_TEMPLATE}"]),
    "good template": Example(manifest("batch/v1", "Job", {"template": pod(annotations=GOOD)}), RULES),
    "other kind": Example(manifest("v1", "Service"), OWNER),
    "other kind denied": Example(manifest("v1", "Service"), OWNER | {"denyOtherKinds": True}, [""]),
    "ignored namespace": Example(pod(), OWNER | {"ignoredNamespaces": ["shop"]}),
}


def test_wording():
    assert messages(EXAMPLES["bad tier"].validated("EnforcePodAnnotations")) == [
        "metadata.annotations.tier: the value is not allowed; set it to one of 'web'"
    ]


def test_a_bad_regex_is_refused_on_save():
    with pytest.raises(Invalid, match="regular expression"):
        find_plugin("EnforcePodAnnotations").compile({"annotations": {"a": {"regex": "(?=x)"}}})
