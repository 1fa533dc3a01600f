from tests.admission.plugins.examples import Example, manifest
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
