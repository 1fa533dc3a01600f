"""Rules that act after the reply.

In the webhook such a rule only notes that a request matched, so it makes no lookup and cannot refuse the
request. In `audit` and `warn` no worker follows, so it also notes what it would write. Given a manifest, as
in a worker and in `test` and `apply`, it gives its Plan.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from admission.base.errors import Abort, EvaluationError
from admission.base.wildcard import has_wildcard
from admission.cluster.door import Door
from admission.cluster.queries import Read, Write
from admission.documents.identity import Identity
from admission.engine.generation.plan import Plan
from admission.engine.release import Release
from admission.engine.step import Step
from admission.kube import kinds
from admission.kube.review import Origin, Review
from admission.rule import Evaluate, Mode, Outcome, Rule, Status
from admission.values import Json, dig, same, with_value

TRIGGER = "trigger"
"""The `kind` of the effect."""

MANAGER = "gatehouse"
EDITOR = "gatehouse-mutate"
"""The field managers of generated objects, and of changes to existing ones."""

FORECASTS = ("it would write ", "what it would write is not known: ")
"""How the note begins of a rule that does not enforce."""

_PLACES_SHOWN = 10
_MANAGED_FIELDS = ("metadata", "managedFields")


@dataclass(frozen=True, slots=True)
class Behaviour:
    generates: bool
    """If not, it changes existing objects."""
    existing: bool = False
    """Whether it runs on the triggers that exist when it is published or changed."""
    synchronize: bool = False
    orphan: bool = False
    leaves_former: bool = False
    """Whether what the rule asked for before a change to it is left as it is, and not deleted."""
    server_side: bool = False
    chains: bool = False
    """Whether Gatehouse's own writes can be its triggers."""
    reads_old: bool = False
    one_of_several: bool = False
    """Whether it must give way to an earlier rule that applies, which only the worker can tell."""
    once: bool = False
    """Whether one existing trigger does for all."""

    @property
    def verbs(self) -> tuple[str, ...]:
        if not self.generates:
            return ("update",)
        keeping = ("update", "delete") if self.synchronize else ()
        return ("get", "create", *keeping, *(("patch",) if self.server_side else ()))


@dataclass(frozen=True, slots=True)
class Later:
    """The `evaluate` of such a rule."""

    plan: Evaluate
    behaviour: Behaviour
    policy: Identity
    rule: str
    needs_user: bool

    def __call__(self, review: Review, door: Door) -> Outcome:
        if review.origin is Origin.APISERVER:
            noted = self._noted(review)
            return noted if door.enforcing else replace(noted, note=self._forecast(review, door))
        return self._confined(review, door)

    def _forecast(self, review: Review, door: Door) -> str:
        """An error is only noted: a worker, which has the stored trigger, might not have met it."""
        try:
            outcome = self._confined(review, door)
        except (Abort, EvaluationError) as error:
            return f"{FORECASTS[1]}{error}"
        places = [str(place) for place in outcome.places] if isinstance(outcome, Plan) else []
        more = f" and {len(places) - _PLACES_SHOWN} more" if len(places) > _PLACES_SHOWN else ""
        written = f"{FORECASTS[0]}{', '.join(places[:_PLACES_SHOWN]) or 'nothing'}{more}"
        return "; ".join(filter(None, (written, outcome.message)))

    def _confined(self, review: Review, door: Door) -> Outcome:
        outcome, namespace = self.plan(review, door), self.policy.namespace
        places = outcome.places if namespace and isinstance(outcome, Plan) else ()
        if not all(Write(*place, body="").stays_in(namespace) for place in places):
            raise EvaluationError(f"a policy in the namespace {namespace!r} may not write outside it")
        return outcome

    def _noted(self, review: Review) -> Outcome:
        effect = {
            "kind": TRIGGER,
            "policy": self.policy.full,
            "rule": self.rule,
            # Redaction may leave the record's objects nothing but their names.
            "uid": dig(review.subject, "metadata", "uid"),
            "replaces": self._replaced_version(review),
        }
        status = Status.SKIP if self.behaviour.one_of_several else Status.PASS
        note = "the request is a trigger; the rest of the rule is for a worker"
        return Outcome(status, note=note, effects=(effect,))

    def _replaced_version(self, review: Review) -> Json:
        """The version that must be gone before the worker acts, in proof that no later hook refused.

        An update that changes nothing leaves no such proof. It counts without, unless who asked matters.
        """
        old, new = (with_value(one, _MANAGED_FIELDS, None) for one in (review.old_object, review.object))
        is_touch = not self.needs_user and same(old, new)
        return None if is_touch else dig(review.old_object, "metadata", "resourceVersion")


def deferred(rule: Rule, policy: Identity, behaviour: Behaviour) -> Rule:
    def later(plan: Evaluate) -> Later:
        return Later(plan, behaviour, policy, rule.name, rule.needs_user)

    relaxed = rule.relaxed
    return replace(
        rule,
        targets=tuple(replace(target, as_written=True) for target in rule.targets),
        evaluate=later(rule.evaluate),
        relaxed=(lambda details: later(relaxed(details))) if relaxed else None,
        reads=rule.reads.union(_trigger_reads(rule, behaviour)),
        background=False,
    )


def behaviour_of(rule: Rule) -> Behaviour | None:
    return rule.evaluate.behaviour if isinstance(rule.evaluate, Later) else None


@dataclass(frozen=True, slots=True)
class Actor:
    """Such a rule, in its release."""

    release: Release
    step: Step
    rule: Rule
    policy: Identity
    behaviour: Behaviour

    @property
    def enforces(self) -> bool:
        """In one namespace or another."""
        return Mode.ENFORCE in self.step.modes(self.rule)

    def enforces_in(self, namespace: str) -> bool:
        return (self.step.strictness.mode_in(namespace) or self.rule.mode) is Mode.ENFORCE


def actors_of(release: Release) -> dict[tuple[str, str], Actor]:
    """By the policy's full name and the rule's."""
    return {
        (step.policy.full, rule.name): Actor(release, step, rule, step.policy, behaviour)
        for step, rule in release.rules
        if step.policy and (behaviour := behaviour_of(rule))
    }


def reads_for(api_version: str, kind: str, namespace: str, verbs: Iterable[str]) -> set[Read]:
    return {Read(api_version, kind=kind, namespace=namespace, verb=verb) for verb in verbs}


def _trigger_reads(rule: Rule, behaviour: Behaviour) -> Iterator[Read]:
    """The worker reads each trigger back."""
    for target in rule.targets:
        api_version, kind = f"{target.group}/{target.version}".removeprefix("/"), target.kind
        if has_wildcard(api_version):
            named = [
                entry
                for entry in kinds.SERVED
                if target.group in ("*", entry.group)
                and (kind == entry.kind or target.resource == entry.resource)
            ]
            api_version = named[0].api_version if named else "*"
        resource = target.resource if kind == "*" else ""
        for namespace in target.namespaces or ("*",):
            for verb in ("get", "list") if behaviour.existing else ("get",):
                yield Read(api_version, resource, "" if resource else kind, namespace, verb)
