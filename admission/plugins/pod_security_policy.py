"""Admits a pod only under a PodSecurityPolicy, and fills in its defaults.

A policy is usable if the requester or the pod's service account may `use` it by RBAC, in the group `policy`
or `extensions`, or is named in `grants`. RBAC rules work although the API is gone. In name order, the first
policy that admits the pod as it is wins; failing that, the first that admits it with defaults. Its name goes
into the annotation `kubernetes.io/psp`, which is never taken as proof. On an update a policy counts only if
it would change nothing. Updates to owners and finalizers alone always pass.
If a later step changes the pod, as by adding a sidecar, this one runs once more.
**With no policies, every pod is refused.**

Differences from upstream:

- Policies are imported as documents, or listed in the config. Of their rules only `runAsUser` is required.
- Seccomp and AppArmor profiles are read and written as the pod's fields. AppArmor's old annotation is read
  too; seccomp's no longer has any effect.
- Ephemeral containers gain defaults and are checked as they are added.
- `secret` volumes include the projected token that the apiserver gives every pod.
- `defaultAllowPrivilegeEscalation` spares privileged containers, which it would make invalid.
- Pods for Windows skip the Linux settings, and `hostProcess` counts as privileged.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from admission.base.errors import suggest
from admission.cluster.access import ACCESS_REVIEWS
from admission.cluster.door import Door
from admission.documents.schema import Spec
from admission.kube.review import Phase, Review
from admission.plugin import Advice, Plugin, Yielded
from admission.plugins.kit.constraints.choosing import Candidate, Chooser, Family, bookkeeping, with_account
from admission.plugins.kit.constraints.psp import Policy
from admission.plugins.kit.originals import refuse_twins
from admission.plugins.kit.paths import CONSTRAINED, annotations, writing
from admission.plugins.kit.pods import EPHEMERAL_CONTAINERS, POD_WRITES
from admission.plugins.kit.subjects import Subjects
from admission.rule import Violation

POLICIES = Family(
    "PodSecurityPolicy", "podsecuritypolicies", ("policy", "extensions"), "kubernetes.io/psp", True
)


class Grant(Subjects):
    policy: str = Field(description="The policy's name.")


class Config(Spec):
    policies: tuple[Policy, ...] = Field((), description="Policies, beside those imported as documents.")
    grants: tuple[Grant, ...] = Field((), description="Who may use a policy, beside those that RBAC allows.")
    access_reviews: bool = Field(True, description="If false, only `grants` count.")

    @model_validator(mode="after")
    def _no_twins(self) -> Self:
        refuse_twins("policy", (one.metadata.name for one in self.policies))
        return self

    @cached_property
    def candidates(self) -> list[Candidate]:
        by_name = {one.metadata.name: one for one in self.policies}
        return [
            Candidate(name, [grant for grant in self.grants if grant.policy == name], by_name[name].terms)
            for name in sorted(by_name)
        ]


def admit(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    if not config.policies:
        fix = "import your policies as documents, or list them in `policies`"
        yield Violation("there is no PodSecurityPolicy, so none admits the pod", fix=fix)
        return
    # Not a mistake on save: the policy may be a document of its own, which a chain alone does not see.
    names = [one.name for one in config.candidates]
    for grant in config.grants:
        if grant.policy not in names:
            yield Advice(f"a grant names the unknown policy {grant.policy!r}; {suggest(grant.policy, names)}")
    users = with_account(review, review.subject)
    chooser = Chooser(POLICIES, config.candidates, users, review.namespace, door, config.access_reviews)
    yield from chooser.judge(review)


def _ignores(review: Review, config: Config) -> str | None:
    if review.phase is Phase.MUTATE and review.operation == "UPDATE" and not review.route.subresource:
        return "an update gains no defaults"
    return bookkeeping(review)


PLUGIN = Plugin(
    name="PodSecurityPolicy",
    summary="Admits pods under PodSecurityPolicies.",
    config=Config,
    targets=lambda _: [POD_WRITES, EPHEMERAL_CONTAINERS],
    paths=lambda _: (
        CONSTRAINED | annotations(POLICIES.annotation) | writing(annotations(POLICIES.annotation))
    ),
    ignores=_ignores,
    reads=lambda config: [ACCESS_REVIEWS] if config.access_reviews else [],
    mutate=admit,
    validate=admit,
    collects=("PodSecurityPolicy", "policies"),
    needs_user=True,
    reinvoke=True,
    background=False,
)
