"""Assigning what a provider answers."""

from admission.base.errors import EvaluationError, LookupFailed
from admission.cluster.door import Door
from admission.kube.review import Review
from admission.policies.gatekeeper.locations import MISSING, Location
from admission.policies.gatekeeper.mutator_spec import ExternalData
from admission.policies.gatekeeper.providers import Provider, ProviderCall
from admission.values import Json, JsonObject, dig, dig_list


def assign_external(
    location: Location, spec: ExternalData, provider: Provider, obj: JsonObject, review: Review, door: Door
) -> JsonObject:
    """One call for all the places. Gatekeeper asks only once, so a later round sends no answer back."""
    answered, failure = _earlier_calls(provider, spec.default, door)
    keys: dict[str, None] = {}

    def key_of(old: Json) -> str | None:
        if spec.data_source == "Username":
            return review.username
        if old is not MISSING and type(old) is not str:
            raise EvaluationError(f"{location.text} is not text, so it cannot be sent to a provider")
        return None if old is MISSING or old in answered else str(old)

    def note(old: Json) -> Json:
        if (key := key_of(old)) is not None:
            keys[key] = None
        return old

    def assign(old: Json) -> Json:
        key = key_of(old)
        return old if key is None else values.get(key, old)

    location.changed(obj, note)
    if not keys:
        return obj
    try:
        if failure and spec.failure_policy != "Fail":
            raise failure  # waiting for it again in each round would use up the review's time
        values = _values(provider, list(keys), door)
    except LookupFailed:
        if spec.failure_policy == "Fail":
            raise
        values = {}
    if spec.failure_policy == "Fail" and not values.keys() >= keys.keys():
        raise LookupFailed(f"the provider {provider.name} gave an error, or no text, for a key")
    if spec.failure_policy == "UseDefault":
        values = dict.fromkeys(keys, spec.default) | values
    return location.changed(obj, assign)


def _values(provider: Provider, keys: list[str], door: Door) -> dict[str, str]:
    response = provider.ask(keys, door)
    if response.get("systemError"):
        raise LookupFailed(f"the provider {provider.name} reports a system error")
    if response.get("idempotent") is not True:
        raise LookupFailed(f"the provider {provider.name} does not say that its answers are idempotent")
    return _answers_in(response)


def _answers_in(response: Json) -> dict[str, str]:
    items = (item for item in dig_list(response, "items") if not dig(item, "error"))
    pairs = ((dig(item, "key"), dig(item, "value")) for item in items)
    return {key: value for key, value in pairs if type(key) is str and type(value) is str}


def _earlier_calls(provider: Provider, default: str, door: Door) -> tuple[set[str], LookupFailed | None]:
    """The values that may have come from a call in this decision, and its failure if one has failed."""
    values, failure = set[str](), None
    for query, reply in door.facts.answers.items():
        if type(query) is ProviderCall and query.provider.url == provider.url:
            values.add(default)
            if isinstance(reply, LookupFailed):
                failure = reply
            else:
                values.update(_answers_in(reply).values())
    return values, failure
