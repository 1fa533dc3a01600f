"""A test's `checks`: assertions about every result that a match selects."""

from collections.abc import Iterator

from admission.base.errors import Abort, EvaluationError, PolicyError
from admission.cluster.door import Door
from admission.cluster.no_cluster import NoCluster
from admission.engine.generation.plan import Plan
from admission.kube.review import Phase
from admission.policies.evaluation import RuleVerdict
from admission.policies.kyverno.assertions import Assertion, compile_assertion
from admission.policies.kyverno.suites.spec import CheckSpec
from admission.rule import Stage
from admission.values import Json, JsonObject, Path


class Check:
    """Raises PolicyError for one that does not compile."""

    def __init__(self, spec: CheckSpec, path: Path) -> None:
        def compiled(tree: Json, *keys: str) -> Assertion | None:
            return None if tree is None else compile_assertion(tree, (*path, *keys))

        self.title = "{}[{}]".format(*path)
        self._filters = [compiled(tree, "match", name) for name, tree in spec.match]
        self._holds, self._fails = compiled(spec.assertion, "assert"), compiled(spec.error, "error")
        if not (self._holds or self._fails):
            raise PolicyError("the check expects nothing", fix="add assert or error", path=path)

    def complaints(self, resource: JsonObject, policy: JsonObject, finding: RuleVerdict) -> list[str] | None:
        """None for a result that the check is not about."""
        door, subjects = Door(NoCluster()), (resource, policy, {"name": finding.result.rule.name})
        try:
            for matches, subject in zip(self._filters, subjects, strict=True):
                if matches and any(matches(subject, door)):
                    return None
            return list(self._judge(_described(finding), door))
        except (EvaluationError, Abort) as error:
            return [str(error)]

    def _judge(self, result: JsonObject, door: Door) -> Iterator[str]:
        if self._holds:
            yield from self._holds(result, door)
        if self._fails and not any(self._fails(result, door)):
            yield "what `error` rules out is true"


def _described(finding: RuleVerdict) -> JsonObject:
    rule, outcome = finding.result.rule, finding.result.outcome
    if rule.stage is Stage.IMAGES:
        rule_type = "ImageVerify"
    elif rule.phase is Phase.MUTATE or finding.edits:
        rule_type = "Mutation"
    else:
        rule_type = "Generation" if isinstance(outcome, Plan) else "Validation"
    return {"name": rule.name, "ruleType": rule_type, "status": finding.verdict, "message": outcome.message}
