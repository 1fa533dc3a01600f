"""Refuses exec and attach on a pod that the user could not have created under any SCC.

The pod is fetched and judged as SecurityContextConstraint judges a new one. Any usable SCC will do, not only
the one in `openshift.io/scc`. A pod that does not exist gives 404. Port forwarding is not covered.

Differences from OpenShift:

- SCCs that are imported as documents serve both plugins. Those in the other step's config, and its
  `namespaceDefaults`, must be repeated here. With no SCC at all, every exec is refused.
- `countServiceAccount` chooses between OpenShift 4, where the pod's own account can open the door for
  anyone with exec rights, and early OpenShift 3, where only the user's SCCs counted.
"""

from collections.abc import Iterable

from pydantic import Field

from admission.cluster.door import Door
from admission.kube.read_paths import NOTHING
from admission.kube.review import Review
from admission.plugin import Plugin, Yielded
from admission.plugins.kit.constraints.choosing import with_account
from admission.plugins.kit.constraints.scc_config import COLLECTS, SCCConfig, judge_by_sccs
from admission.plugins.kit.sessions import LIVE_PODS, SESSIONS, judge_pod
from admission.rule import Violation
from admission.values import JsonObject


class Config(SCCConfig):
    count_service_account: bool = Field(True, description="Whether the SCCs of the pod's account count too.")


def check(review: Review, config: Config, door: Door) -> Iterable[Yielded]:
    def judge(pod: JsonObject) -> Iterable[Yielded]:
        users = with_account(review, pod) if config.count_service_account else [review.user]
        found = judge_by_sccs(pod, users, review.namespace, config, door, lambda one: one.judge_as_new(pod))
        return map(_about_the_session, found)

    return judge_pod(review, door, judge)


def _about_the_session(finding: Yielded) -> Yielded:
    """A field's own fix, such as "remove it", is for the pod's author."""
    if not isinstance(finding, Violation):
        return finding
    fix = "ask for an SCC that admits this pod" if finding.place else finding.fix
    return Violation(f"exec and attach are refused: {finding.cause}", finding.place, fix)


PLUGIN = Plugin(
    name="SCCExecRestrictions",
    summary="Refuses exec and attach on pods beyond the user's SCCs.",
    config=Config,
    targets=lambda _: SESSIONS,
    paths=lambda _: NOTHING,
    reads=lambda config: [LIVE_PODS, *config.reads()],
    validate=check,
    collects=COLLECTS,
    needs_user=True,
    background=False,
)
