"""Releases made of bare rules, for what looks only at targets, modes and reads."""

from admission.documents.identity import Identity
from admission.engine.chain import Chain, ChainSpec, Strictness
from admission.engine.step import Step
from admission.kube.read_paths import NOTHING
from admission.kube.review import Phase
from admission.rule import PASS, Program, Rule
from admission.targets import Target


def step(
    *targets,
    name="step",
    namespace="",
    scope=None,
    reads=(),
    hosts=(),
    phase=Phase.VALIDATE,
    paths=NOTHING,
    **strictness,
):
    """`strictness` and `scope` are spelt as in a Chain. With no target, the step is for Pods."""
    targets = targets or (Target(kind="Pod"),)
    rule = Rule(
        "", phase, targets, lambda *_: PASS, paths=paths, reads=frozenset(reads), hosts=frozenset(hosts)
    )
    chain = (
        Chain("default", ChainSpec.model_validate({"scope": scope}), {}, None, NOTHING, frozenset())
        if scope
        else None
    )
    policy = Identity("kyverno.io", "Policy" if namespace else "ClusterPolicy", namespace, name)
    return Step(name, Program((rule,)), Strictness.model_validate(strictness), policy, chain)
