"""Carry out one rule's plan for one trigger."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple

import orjson
from django.utils import timezone

from admission.base.errors import LookupFailed
from admission.engine.generation.deferred import EDITOR, TRIGGER, Actor
from admission.engine.generation.plan import Edit, Place, Plan
from admission.spool.masking import MASK
from admission.values import JsonObject, dig
from portal.generation.evaluating import Evaluated, is_secret
from portal.generation.generated_objects import Copier, release
from portal.generation.models import WORK, Generator, Link, Made, Work
from portal.generation.queue import namespace_of
from portal.generation.session import Failure, Hopeless, Session
from portal.generation.versions import stored_sources, version_of

MAX_DEPTH = 5
OVERTAKING_SECONDS = 10
MAX_ERRORS_SHOWN = 5
NEEDS_MASKED = "the rule needs a value of the request that is redacted; read it from the cluster"

Step = tuple[Place, Callable[[], None]]


class Problem(NamedTuple):
    text: str
    namespace: str
    """The only one whose objects the text can name. Empty if there is no such."""
    is_hopeless: bool = False


@dataclass(frozen=True)
class Occasion:
    session: Session
    work: Work
    generator: Generator
    actor: Actor
    trigger: JsonObject
    request: JsonObject
    lasts: bool = True
    """Whether the trigger is an object in the cluster."""

    def act(self, link: Link | None = None) -> None:
        """With a `link`, this is a second look at its request, which may take back what that made."""
        started = timezone.now()
        evaluated = self.session.evaluate(self.actor, self.trigger, self.request)
        if evaluated.paused:
            return
        plan, behaviour = evaluated.plan, self.actor.behaviour
        if plan and (not self.lasts or "oldObject" in self.request) and _holds_mask(plan):
            raise Hopeless(NEEDS_MASKED, NEEDS_MASKED)
        errors = [Problem(evaluated.error, self.actor.policy.namespace)] if evaluated.error else []
        if not behaviour.generates:
            edits = plan.edits if plan else ()
            errors += _attempt(self.session, ((e.place, partial(self._edit, e, evaluated)) for e in edits))
        elif link or plan or (errors and behaviour.synchronize):
            link = link or self._link()
            errors += self._generate(evaluated, link)
        if link := link or (None if behaviour.generates or errors else self._link()):
            link.version, link.digest, link.evaluated_at = (
                version_of(self.trigger),
                self.generator.digest,
                started,
            )
            link.sources = stored_sources(evaluated.sources) if behaviour.synchronize else []
            link.save(update_fields=("version", "digest", "evaluated_at", "sources"))
        if link and behaviour.generates:
            # Whatever failed for this trigger before is now mended, or fails again here.
            earlier = WORK.of(self.session.cluster).filter(generator=self.generator, trigger_uid=link.uid)
            earlier.exclude(error="").exclude(pk=self.work.pk).delete()
        _report(errors, self.work.namespace)

    def _link(self) -> Link | None:
        if not self.lasts:
            return None
        known = {"address": self.work.data["place"], "request": self.request}
        return Link.objects.update_or_create(known, generator=self.generator, uid=self.work.trigger_uid)[0]

    def _generate(self, evaluated: Evaluated, link: Link | None) -> list[Problem]:
        owned = Made.objects.filter(cluster=self.session.cluster, owned=True)
        parent = owned.filter(uid=self.work.trigger_uid).first() if link else None
        depth = parent.depth + 1 if parent else 0
        if depth >= MAX_DEPTH:
            cause = f"generated objects trigger each other past the limit of {MAX_DEPTH}; narrow the match"
            raise Hopeless(cause, cause)
        copier = Copier(self.session, self.actor, link, evaluated, depth, self._overtook_us)
        wanted = evaluated.plan.wanted if evaluated.plan else ()
        steps: list[Step] = [(one.place, partial(copier.ensure, one)) for one in wanted]
        if link and self.actor.behaviour.synchronize:
            if self.actor.behaviour.leaves_former and link.digest != self.generator.digest:
                link.made.remove(*_former(evaluated, link))
            steps += _releasing(self.session, link, self._unwanted(evaluated, link))
        return _attempt(self.session, steps)

    def _overtook_us(self, obj: JsonObject) -> bool:
        """Whether it was created just after the trigger, so that a quicker worker would have come first.

        Times have whole seconds, so the versions, which one etcd counts up for all kinds, must agree.
        """
        if self.work.kind != TRIGGER:
            return False
        asked_at = datetime.fromisoformat(self.work.data["time"]).replace(microsecond=0)
        later_by = datetime.fromisoformat(obj["metadata"]["creationTimestamp"]) - asked_at
        own, triggers = (str(one["metadata"]["resourceVersion"]) for one in (obj, self.trigger))
        is_later = own.isdecimal() and triggers.isdecimal() and int(own) > int(triggers)
        return is_later and 0 <= later_by.total_seconds() <= OVERTAKING_SECONDS

    def _unwanted(self, evaluated: Evaluated, link: Link) -> list[Made]:
        held = list(link.made.all())
        if evaluated.error:
            return [made for made in held if made.source and Place(*made.source) in evaluated.absent]
        if evaluated.plan:
            wanted = {_in_any_version(place) for place in evaluated.plan.places}
            return [made for made in held if _in_any_version(made.place) not in wanted]
        # A precondition such as "there is none yet" turns false through our own write, and removes nothing.
        rule_changed = link.digest != self.generator.digest and self.generator.cleans_up
        return held if rule_changed or link.version != version_of(self.trigger) else []

    def _edit(self, edit: Edit, evaluated: Evaluated) -> None:
        """A patch may append, so a later attempt leaves out the objects that have had it."""
        done, uid = self.work.data.setdefault("done", []), dig(edit.before, "metadata", "uid")
        if uid in done:
            return
        secret = evaluated.holds_secret or is_secret([edit.before], self.session.secret_paths)
        version = {"resourceVersion": edit.before["metadata"]["resourceVersion"]}
        after = evaluated.marked(edit.after, edit.before, edit.before)
        body = after | {"metadata": after["metadata"] | version}
        self.session.write(
            "PUT",
            edit.place,
            body,
            secret=secret,
            exposed=evaluated.is_exposed,
            subresource=edit.subresource,
            fieldManager=EDITOR,
        )
        done.append(uid)
        Work.objects.filter(pk=self.work.pk).update(data=self.work.data)


def take_back(session: Session, link: Link) -> None:
    _report(_attempt(session, _releasing(session, link, link.made.all())), namespace_of(link.place))
    WORK.of(session.cluster).filter(generator=link.generator_id, trigger_uid=link.uid).delete()
    link.delete()


def _former(evaluated: Evaluated, link: Link) -> list[Made]:
    """What the rule asked for before it changed. A clone whose source is gone goes with it all the same."""
    wanted = {_in_any_version(place) for place in (evaluated.plan.places if evaluated.plan else ())}
    return [
        made
        for made in link.made.all()
        if _in_any_version(made.place) not in wanted
        and not (made.source and Place(*made.source) in evaluated.absent)
    ]


def _releasing(session: Session, link: Link, unwanted: Iterable[Made]) -> list[Step]:
    return [(made.place, partial(release, session, link, made)) for made in unwanted]


def _attempt(session: Session, steps: Iterable[Step]) -> list[Problem]:
    """One object that fails does not hold up the others."""
    problems = []
    for place, step in steps:
        session.alive()
        try:
            step()
        except (Failure, LookupFailed) as error:
            problems.append(Problem(str(error), namespace_of(place), isinstance(error, Hopeless)))
    return problems


def _report(problems: list[Problem], namespace: str) -> None:
    """`namespace` is the trigger's."""
    if problems:
        own = [problem for problem in problems if problem.namespace == namespace]
        failure = Hopeless if all(problem.is_hopeless for problem in problems) else Failure
        raise failure(_listed(problems), _listed(own))


def _listed(problems: list[Problem]) -> str:
    more = len(problems) - MAX_ERRORS_SHOWN
    lines = [problem.text for problem in problems[:MAX_ERRORS_SHOWN]]
    return "\n".join([*lines, f"and {more} more"] if more > 0 else lines)


def _in_any_version(place: Place) -> Place:
    return place._replace(api_version=place.api_version.rpartition("/")[0])


def _holds_mask(plan: Plan) -> bool:
    def count(obj: JsonObject) -> int:
        return orjson.dumps(obj).count(MASK.encode())

    return any(count(one.object) for one in plan.wanted) or any(
        count(edit.after) > count(edit.before) for edit in plan.edits
    )
