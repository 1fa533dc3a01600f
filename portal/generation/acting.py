"""Carry out one rule's plan for one trigger."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import orjson
from django.utils import timezone

from admission.errors import LookupFailed
from admission.generation.evaluating import Evaluated, is_secret
from admission.generation.later import EDITOR, Actor
from admission.generation.plan import Edit, Place, Plan
from admission.spool.redaction import MASK
from admission.values import JsonObject, dig
from portal.generation.copies import Copier, release
from portal.generation.models import Generator, Link, Made, Work
from portal.generation.session import Failure, Hopeless, Session
from portal.generation.versions import stored_sources, version_of

MAX_DEPTH = 5
MAX_ERRORS_SHOWN = 5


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
            raise Hopeless(
                "the rule writes a value of the request that is redacted; read it from the cluster"
            )
        errors: list[Failure | str] = [evaluated.error] if evaluated.error else []
        if not behaviour.generates:
            errors += _attempt(
                self.session, (partial(self._edit, e, evaluated) for e in (plan.edits if plan else ()))
            )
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
            earlier = Work.objects.filter(generator=self.generator, trigger_uid=link.uid).exclude(error="")
            earlier.exclude(pk=self.work.pk).delete()
        _report(errors)

    def _link(self) -> Link | None:
        if not self.lasts:
            return None
        known = {"address": self.work.data["place"], "request": self.request}
        return Link.objects.update_or_create(known, generator=self.generator, uid=self.work.trigger_uid)[0]

    def _generate(self, evaluated: Evaluated, link: Link | None) -> list[Failure | str]:
        parent = Made.objects.filter(uid=self.work.trigger_uid, owned=True).first() if link else None
        depth = parent.depth + 1 if parent else 0
        if depth >= MAX_DEPTH:
            raise Hopeless(
                f"generated objects trigger each other past the limit of {MAX_DEPTH}; narrow the match"
            )
        copier = Copier(self.session, self.actor, link, evaluated.holds_secret, depth)
        steps = [partial(copier.ensure, one) for one in (evaluated.plan.wanted if evaluated.plan else ())]
        if link and self.actor.behaviour.synchronize:
            steps += (partial(release, self.session, link, made) for made in self._unwanted(evaluated, link))
        return _attempt(self.session, steps)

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
        body = edit.after | {"metadata": edit.after["metadata"] | version}
        self.session.write(
            "PUT", edit.place, body, secret=secret, subresource=edit.subresource, fieldManager=EDITOR
        )
        done.append(uid)
        Work.objects.filter(pk=self.work.pk).update(data=self.work.data)


def take_back(session: Session, link: Link) -> None:
    _report(_attempt(session, [partial(release, session, link, made) for made in link.made.all()]))
    Work.objects.filter(generator=link.generator_id, trigger_uid=link.uid).delete()
    link.delete()


def _attempt(session: Session, steps: Iterable[Callable[[], None]]) -> list[Failure | str]:
    """One object that fails does not hold up the others."""
    errors: list[Failure | str] = []
    for step in steps:
        session.alive()
        try:
            step()
        except Failure as failure:
            errors.append(failure)
        except LookupFailed as error:
            errors.append(str(error))
    return errors


def _report(errors: list[Failure | str]) -> None:
    if errors:
        more = len(errors) - MAX_ERRORS_SHOWN
        text = "\n".join([*map(str, errors[:MAX_ERRORS_SHOWN]), *([f"and {more} more"] if more > 0 else [])])
        raise (Hopeless if all(isinstance(error, Hopeless) for error in errors) else Failure)(text)


def _in_any_version(place: Place) -> Place:
    return place._replace(api_version=place.api_version.rpartition("/")[0])


def _holds_mask(plan: Plan) -> bool:
    def count(obj: JsonObject) -> int:
        return orjson.dumps(obj).count(MASK.encode())

    return any(count(one.object) for one in plan.wanted) or any(
        count(edit.after) > count(edit.before) for edit in plan.edits
    )
