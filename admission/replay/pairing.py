"""Join the calls of one API request. Their uids are unrelated, so who, what, content and time must do."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from admission.kube.review import Phase
from admission.replay.calls import Call, Request
from admission.replay.content import Distance, distance, essence, size
from admission.values import JsonObject, dig, dig_map

WINDOW_MILLISECONDS = 35_000
"""The apiserver gives up on a write after 34 seconds."""
WINDOW_CALLS = 2_000
"""A call also stops waiting once this many have followed it, which bounds the memory."""
SKEW_MILLISECONDS = 1_000
"""By how much the clocks of two replicas may put a validating call ahead of its mutating one."""
_REINVOCATION_CANDIDATES = 16


@dataclass(eq=False, slots=True)
class _Waiting:
    request: Request
    position: int
    time: int
    key: Hashable = None
    output: JsonObject | None = None


def pair(calls: Iterable[Call]) -> Iterator[Request]:
    """Give the calls in the order of their ids. Each ends up in exactly one request."""
    pairer = _Pairer()
    for position, call in enumerate(calls):
        yield from pairer.expire(position - WINDOW_CALLS, call.time - WINDOW_MILLISECONDS)
        if request := pairer.take(call, position):
            yield request
    yield from pairer.expire(float("inf"), 0)


class _Pairer:
    def __init__(self) -> None:
        self._queue: OrderedDict[int, _Waiting] = OrderedDict()
        self._mutated: dict[Hashable, list[_Waiting]] = {}

    def take(self, call: Call, position: int) -> Request | None:
        """The request that this call completes."""
        if call.review.phase is Phase.VALIDATE:
            if request := self._complete(call):
                return request
            self._queue[position] = _Waiting(Request(validating=call), position, call.time)
            return None
        request = self._first_round_of(call) or Request()
        request.mutating.append(call)
        if not call.allowed:
            return request
        key = _keys(call, call.output)[0]
        self._queue[position] = waiting = _Waiting(request, position, call.time, key, essence(call.output))
        self._mutated.setdefault(key, []).append(waiting)
        return None

    def expire(self, position: float, time: int) -> Iterator[Request]:
        while waiting := next(iter(self._queue.values()), None):
            if waiting.position >= position and waiting.time >= time:
                return
            if call := waiting.request.validating:
                del self._queue[waiting.position]
                # Only now, so that it cannot take a mutating call from that call's own partner.
                yield self._complete(call) or waiting.request
            else:
                yield self._withdraw(waiting)

    def _complete(self, call: Call) -> Request | None:
        candidates = [
            waiting
            for key in _keys(call, call.review.object)
            for waiting in self._mutated.get(key, ())
            if waiting.time <= call.time + SKEW_MILLISECONDS
        ]
        if not candidates:
            return None
        content = essence(call.review.object)
        distances = [distance(waiting.output, content) for waiting in candidates]
        nearest = min(distances)
        first, *tied = (w for w, found in zip(candidates, distances, strict=True) if found == nearest)
        if _is_another_object(nearest, first.output):
            return None
        # Calls with equal objects, such as a controller's for its replicas, can stand in for each other.
        if any(_as_sent(other.request) != _as_sent(first.request) for other in tied):
            for waiting in (first, *tied):
                waiting.request.ambiguous = True
        request = self._withdraw(first)
        request.validating = call
        return request

    def _first_round_of(self, call: Call) -> Request | None:
        """The apiserver calls again, once at most, if the object has changed since our reply."""
        candidates = self._mutated.get(_keys(call, call.review.object)[0], [])
        content = essence(call.review.object) if candidates else {}
        for waiting in reversed(candidates[-_REINVOCATION_CANDIDATES:]):
            first, *second = waiting.request.mutating
            if second or content in (waiting.output, sent := essence(first.review.object)):
                continue
            found = distance(waiting.output, content)
            # With values replaced it may be a new request, unless it holds what we added to the first.
            if not found.changed or (
                found.changed + found.added < sum(distance(sent, content))
                and not _is_another_object(found, waiting.output)
            ):
                return self._withdraw(waiting)
        return None

    def _withdraw(self, waiting: _Waiting) -> Request:
        others = self._mutated[waiting.key]
        others.remove(waiting)
        if not others:
            del self._mutated[waiting.key]
        del self._queue[waiting.position]
        return waiting.request


def _keys(call: Call, obj: JsonObject | None) -> list[Hashable]:
    """Mutators see no name where it is generated, so a validating call has two keys."""
    review, route = call.review, call.review.route
    metadata = dig_map(obj, "metadata")
    shared = (
        review.username,
        route.operation,
        route.group,
        route.resource,
        route.subresource,
        route.namespace if route.namespaced else "",
        review.dry_run,
        str(dig(review.old_object, "metadata", "resourceVersion")),
    )
    name, prefix = str(metadata.get("name") or review.name), str(metadata.get("generateName") or "")
    keys: list[Hashable] = [(shared, name, "")] if name or not prefix else []
    return [*keys, (shared, "", prefix)] if prefix else keys


def _is_another_object(found: Distance, obj: JsonObject | None) -> bool:
    return bool(found.changed) and 2 * found.changed > size(obj)


def _as_sent(request: Request) -> list[JsonObject]:
    return [essence(call.review.object) for call in request.mutating]
