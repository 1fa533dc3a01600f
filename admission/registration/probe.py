"""A harmless request through the apiserver, which shows whether the webhook is being called."""

from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.registration import names
from admission.registration.options import Options
from admission.values import dig


def is_called(api: Api, installation: str, options: Options) -> bool:
    """A dry run of an Event, which the workers may create anyway. Raises LookupFailed."""
    namespace = options.home or "default"
    event = {
        "metadata": {"name": "gatehouse-probe", "labels": {names.PROBE_LABEL: installation}},
        "involvedObject": {"namespace": namespace},
        "reportingComponent": names.COMPONENT,
    }
    reply = api.call("POST", path_of("v1", "events", namespace), Deadline(), event, query={"dryRun": "All"})
    return bool(dig(reply, "message") == names.PROBE_ANSWER)
