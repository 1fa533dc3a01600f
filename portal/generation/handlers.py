"""What each kind of work does. A handler returns when the work is done or moot, and is safe to repeat."""

from collections.abc import Callable
from datetime import datetime

from admission.cluster.api import MERGE_PATCH
from admission.engine.generation.deferred import EDITOR, MANAGER, TRIGGER
from admission.engine.generation.plan import Place
from admission.spool.exposure import can_reveal
from admission.values import JsonObject, dig
from portal.generation.applying import NEEDS_MASKED, Occasion, take_back
from portal.generation.models import Link, Work
from portal.generation.queue import EXISTING, RECHECK, namespace_of
from portal.generation.session import Hopeless, Session, WriteRejected
from portal.generation.syncing import difference
from portal.generation.versions import Snapshot, is_alive


class NotYet(Exception):
    """The cluster does not show the request's change. A later hook is slow, or has refused it."""


def _create(session: Session, work: Work) -> None:
    body = work.data.get("object")
    place = _place(work.data, dig(body, "metadata", "name") or dig(body, "metadata", "generateName"))
    try:
        session.write("POST", place, body, secret=place.resource == "secrets")
    except WriteRejected as refusal:
        if refusal.status != 409:
            raise


def _patch(session: Session, work: Work) -> None:
    place = _place(work.data, work.data.get("name"))
    secret = place.resource == "secrets"
    session.write(
        "PATCH", place, work.data.get("patch"), secret=secret, content_type=MERGE_PATCH, fieldManager=EDITOR
    )


def _place(effect: JsonObject, name: object) -> Place:
    parts = (effect.get("apiVersion"), effect.get("resource"), effect.get("namespace") or "", name)
    if not all(type(part) is str for part in parts):
        raise Hopeless("the effect lacks an apiVersion, a resource or a name")
    return Place(*map(str, parts))


def _trigger(session: Session, work: Work) -> None:
    """A request that a rule matched."""
    data, generator = work.data, work.generator
    if generator is None or (actor := session.actor(generator.key)) is None:
        return
    request, behaviour = data["request"], actor.behaviour
    # Anyone can give our field manager's name, and an administrator may share our account, but not both.
    is_ours = (
        data["manager"] in (MANAGER, EDITOR) and dig(request, "userInfo", "username") == session.username
    )
    if is_ours and not (behaviour.chains and (behaviour.generates or data["manager"] == MANAGER)):
        return
    if data["withheld"]:
        cause = "the rule needs an object of the request, which may hold a Secret and was not recorded"
        raise Hopeless(cause, cause)
    if request["operation"] == "DELETE" and is_alive(session.read(Place(*data["place"])), work.trigger_uid):
        raise NotYet
    # A condition on a masked value would go the wrong way, and nothing would say so.
    if can_reveal(actor.rule.paths, map(tuple, data.get("masked", ()))):
        raise Hopeless(NEEDS_MASKED, NEEDS_MASKED)
    if data["recorded"] is not None:
        Occasion(session, work, generator, actor, data["recorded"], request, lasts=False).act()
        return
    trigger = session.read(Place(*data["place"]))
    if dig(trigger, "metadata", "uid") != work.trigger_uid or trigger is None:
        raise NotYet
    if trigger["metadata"]["resourceVersion"] == data["replaces"]:
        raise NotYet
    if behaviour.generates and not is_alive(trigger, work.trigger_uid):
        return
    link = _link_since(work, data["time"])
    if behaviour.generates or link is None or "userInfo" in link.request:  # else a reconcile came first
        Occasion(session, work, generator, actor, trigger, request).act()


def _existing(session: Session, work: Work) -> None:
    """A trigger that a reconcile found."""
    generator = work.generator
    if generator is None or (actor := session.actor(generator.key)) is None:
        return
    if not (work.attempts or work.error or work.data["adopting"]) and _link_since(work, work.data["time"]):
        return
    trigger = session.read(Place(*work.data["place"]))
    if trigger and is_alive(trigger, work.trigger_uid):
        Occasion(session, work, generator, actor, trigger, work.data["request"]).act()


def _recheck(session: Session, work: Work) -> None:
    """A synchronized trigger whose rule, sources or objects seemed to have changed."""
    generator = work.generator
    if generator is None or (link := generator.links.filter(uid=work.trigger_uid).first()) is None:
        return None
    if generator.removed:
        return take_back(session, link) if generator.cleans_up else None
    actor = session.actor(generator.key)
    if actor is None or not actor.behaviour.synchronize or not actor.enforces_in(namespace_of(link.place)):
        return None
    trigger = session.read(link.place)
    if trigger is None or not is_alive(trigger, link.uid):
        return take_back(session, link)
    # The comparison may have caught one of our own writes halfway.
    if work.error or difference(link, generator, Snapshot(session.live)):
        Occasion(session, work, generator, actor, trigger, link.request).act(link)
    return None


def _link_since(work: Work, time: str) -> Link | None:
    """The link, if the rule as it is now has seen the trigger since then."""
    assert work.generator
    links = work.generator.links.filter(uid=work.trigger_uid, digest=work.generator.digest)
    return links.filter(evaluated_at__gte=datetime.fromisoformat(time)).first()


HANDLERS: dict[str, Callable[[Session, Work], None]] = {
    "create": _create,
    "patch": _patch,
    TRIGGER: _trigger,
    EXISTING: _existing,
    RECHECK: _recheck,
}
