from admission.plugins.run_once_duration import ANNOTATION
from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import World, namespace, pod_with, updating


def row(own=None, becomes=None, annotation=None, cap=3600, policy="Never", gone=(), **request):
    before, after = (pod_with(restartPolicy=policy, activeDeadlineSeconds=value) for value in (own, becomes))
    config = {"apiVersion": "v1", "kind": "RunOnceDurationConfig", "activeDeadlineSecondsOverride": cap}
    cluster = World(namespace(annotations=annotation and {ANNOTATION: annotation}), gone=gone)
    return Example(before, config, [], None if becomes is None else after, request, cluster)


EXAMPLES = {
    "unset": row(None, 3600),
    "shorter": row(600),
    "longer": row(9000, 3600),
    "OnFailure": row(None, 3600, policy="OnFailure"),
    "Always": row(policy="Always"),
    "no policy": row(policy=None),
    "a larger annotation replaces the cap": row(9000, 7200, "7200"),
    "the annotation alone": row(None, 60, "60", cap=None),
    "zero is left to the apiserver": row(None, 0, "0"),
    "so is a negative one": row(None, -5, "-5"),
    "shorter than the annotation": row(600, None, "7200"),
    "a subresource": row(subResource="binding"),
    "no cap": row(cap=None),
    "an update": row(**updating(pod_with())),
}
