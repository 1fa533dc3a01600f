from tests.admission.plugins.examples import Example
from tests.admission.plugins.kit.constraints.rows import OF_APP, OF_POD, annotated, secured
from tests.admission.plugins.world import DEBUG, updating

FIELDS = {"supplementalGroups": [1], "seLinuxOptions": {}, "runAsUser": 0, "fsGroup": 0}
AS_USER = DEBUG | {"securityContext": {"runAsUser": 1000}}
OLDER = secured({"runAsUser": 1000}, FIELDS)

EXAMPLES = {
    "other fields": Example(secured({"privileged": True, "runAsGroup": 0}, {"runAsGroup": 0}, hostPID=True)),
    "the pod's": Example(secured(own=FIELDS), refused=[OF_POD + field for field in FIELDS]),
    "a container's": Example(
        secured({"seLinuxOptions": {}, "runAsUser": 1000}),
        refused=[f"{OF_APP}seLinuxOptions", f"{OF_APP}runAsUser"],
    ),
    "init container": Example(
        secured(initContainers=[AS_USER]), refused=["spec.initContainers[0].securityContext.runAsUser"]
    ),
    "an older pod": Example(annotated(OLDER, "a", "b"), request=updating(OLDER)),
    "only the ephemeral container": Example(
        secured({"runAsUser": 1000}, FIELDS, ephemeralContainers=[AS_USER]),
        refused=["spec.ephemeralContainers[0].securityContext.runAsUser"],
        request=updating(OLDER, "ephemeralcontainers"),
    ),
    "an update that adds a field": Example(
        secured(own={"fsGroup": 1}), refused=[f"{OF_POD}fsGroup"], request=updating(secured())
    ),
    "capabilities": Example(secured({"capabilities": {"add": ["SYS_ADMIN"]}})),
}
