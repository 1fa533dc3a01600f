from tests.admission.plugins.examples import Example
from tests.support.engine import pod

EXAMPLES = {
    operation: Example(pod(), request={"operation": operation})
    for operation in ("CREATE", "UPDATE", "DELETE", "CONNECT")
}
