from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import thing, updating
from tests.support.engine import pod

EXAMPLES = {
    **{
        name: Example(pod(), refused=[""], request={"operation": name})
        for name in ("CREATE", "UPDATE", "DELETE")
    },
    "exec": Example(pod(), refused=[""], request={"operation": "CONNECT", "subResource": "exec"}),
    "cluster-scoped": Example(thing("v1", "Node", "a"), refused=[""]),
    "administrator": Example(pod(), refused=[""], request={"userInfo": {"groups": ["system:masters"]}}),
    "a finalizer may go": Example(pod(), request=updating(pod(finalizers=["example.com/a"]))),
}
