from tests.admission.plugins.hook_examples import VERDICTS, answered
from tests.support.engine import pod

PATCH = [{"op": "add", "path": "/metadata/labels", "value": {"mesh": "on"}}]

EXAMPLES = VERDICTS | {
    "patched": answered({"allowed": True, "patch": PATCH}, becomes=pod(labels={"mesh": "on"}))
}
