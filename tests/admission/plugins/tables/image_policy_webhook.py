from tests.admission.plugins.examples import Example
from tests.admission.plugins.hook_examples import Answering
from tests.admission.plugins.world import updating
from tests.support.engine import pod

CONFIG = {"imagePolicy": {"url": "https://127.0.0.1:1/images"}}
YES, NO = (Answering({"allowed": allowed, "reason": "", "auditAnnotations": {}}) for allowed in (True, False))

EXAMPLES = {
    "allowed": Example(pod(), CONFIG, cluster=YES),
    "denied": Example(pod(), CONFIG, [""], cluster=NO),
    "unchanged images are asked about again": Example(
        pod(), CONFIG, [""], request=updating(pod()), cluster=NO
    ),
    "a dry run too": Example(pod(), CONFIG, [""], request={"dryRun": True}, cluster=NO),
    "a status is not": Example(pod(), CONFIG, request=updating(pod(), "status"), cluster=NO),
    "an ephemeral container": Example(
        pod(), CONFIG, [""], request=updating(pod(), "ephemeralcontainers"), cluster=NO
    ),
}
