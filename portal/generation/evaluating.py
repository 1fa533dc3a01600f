"""One rule on one stored trigger, through the engine, so that its scope, mode and exceptions hold."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.base.wildcard import wildcard_match
from admission.cluster.queries import AnswerSource, Get, ListObjects, Query
from admission.engine.decide import decide
from admission.engine.generation.deferred import MANAGER, Actor, behaviour_of
from admission.engine.generation.plan import Place, Plan, absent
from admission.engine.release import Release
from admission.kube.manifest_review import manifest_review
from admission.kube.patch import derive_patch
from admission.kube.read_paths import ReadPaths
from admission.kube.review import Origin, Phase
from admission.rule import Mode, Outcome, Status
from admission.spool.exposure import Written, can_reveal, writes_of
from admission.spool.marking import places_from_secrets, with_marks
from admission.spool.redaction import Redactor
from admission.spool.repeats import repeats
from admission.spool.settings import SecretPath
from admission.values import Json, JsonObject, dig, dig_list

SECONDS = 30.0

Source = Get | ListObjects

_WORKER = {"fieldManager": MANAGER}


@dataclass(frozen=True, slots=True)
class Evaluated:
    outcome: Outcome
    paused: bool
    """The step does not enforce here, or an exception lifts it: nothing is made, and nothing removed."""
    sources: dict[Source, Json] = field(repr=False)
    """What it looked up, as far as the queries may be stored. The answers may not."""
    absent: set[Place]
    holds_secret: bool
    is_exposed: bool
    """Whether the rule has read a value that the log masks, a Secret's or another."""
    copies: ReadPaths | None
    """The rule's paths, if what it writes may come from a Secret."""
    repeats: Callable[[JsonObject, JsonObject], list[Written]] = field(repr=False)
    """Given an object before and after the rule: where it has written another masked value."""

    def marked(self, obj: JsonObject, stored: JsonObject | None, start: JsonObject) -> JsonObject:
        """With marks on what the rule has added to `start`, so that the log masks it from then on."""
        if self.copies is None:
            found = self.repeats(start, obj)
            return with_marks(obj, stored, found) if found else obj
        return with_marks(obj, stored, writes_of(derive_patch(start, obj), start, self.copies, ()))

    @property
    def plan(self) -> Plan | None:
        return self.outcome if isinstance(self.outcome, Plan) and not self.paused else None

    @property
    def error(self) -> str:
        """Safe to store."""
        if self.paused or self.outcome.status is not Status.ERROR:
            return ""
        may_quote = not self.plan or self.plan.may_quote
        if self.holds_secret and may_quote:
            return "the rule failed; the details may quote a Secret, and are withheld"
        if self.is_exposed and may_quote:
            return "the rule failed; the details may quote a masked value, and are withheld"
        return self.outcome.message


def evaluate(
    actor: Actor,
    trigger: JsonObject,
    request: JsonObject,
    cluster: AnswerSource,
    redactor: Redactor | None = None,
) -> Evaluated:
    """`request` has the `operation` and the `resource`, and may have other fields of an AdmissionRequest."""
    step, rule = actor.step, actor.rule
    rules = [one for one in step.program.rules if behaviour_of(one)] if step.program.first_only else [rule]
    step = replace(step, program=replace(step.program, rules=tuple(rules[: rules.index(rule) + 1])))
    review = manifest_review(trigger, Phase.VALIDATE, origin=Origin.GENERATION, options=_WORKER, **request)
    release = Release(actor.release.number, (step,), actor.release.exemptions)
    decision = decide(release, review, cluster, deadline=Deadline(SECONDS), explain=True)
    result, redactor = decision.results[-1], redactor or Redactor()
    secret_paths = redactor.masks.settings.hidden
    holds_secret = is_secret([trigger], secret_paths)
    sources: dict[Source, Json] = {}
    for query, answer in decision.facts.answers.items():
        found = answer and not isinstance(answer, LookupFailed)
        # An address may have been built from a secret. If it led to an object, it is that object's name.
        if isinstance(query, Source) and (found or not holds_secret or _is_plain(query, sources)):
            sources[query] = answer
        if found and (query.reads_secret or is_secret(_objects(answer), secret_paths)):
            holds_secret = True
    paused = result.mode is not Mode.ENFORCE or bool(result.lifted_by and result.status is Status.SKIP)
    copies = result.read_secret or can_reveal(rule.paths, places_from_secrets(review))
    return Evaluated(
        result.outcome,
        paused,
        sources,
        set(absent(decision.facts.answers)),
        holds_secret,
        bool(redactor.redact(decision, None).exposed),
        rule.paths if copies else None,
        partial(repeats, decision, result, masks=redactor.masks, release=actor.release),
    )


def is_secret(objects: list[Json], secret_paths: tuple[SecretPath, ...]) -> bool:
    """Whether one is a Secret, or of a kind that has configured secret paths."""
    patterns = ("secret", *(path.kind for path in secret_paths))
    found = {str(dig(obj, "kind")).lower().removesuffix("list") for obj in objects}
    return any(wildcard_match(pattern, kind) for pattern in patterns for kind in found)


def _objects(answer: Json) -> list[Json]:
    return answer if type(answer) is list else [answer, *dig_list(answer, "items")]


def _is_plain(query: Query, earlier: dict[Source, Json]) -> bool:
    """Whether this is a whole collection, in a namespace that is known already."""
    return (
        isinstance(query, ListObjects)
        and not query.selector
        and any(one.namespace == query.namespace for one in earlier)
    )
