"""A pattern stops at the first container that fails it. Whoever is denied wants to know of the others too."""

from admission.base.limits import check_turn
from admission.policies.kyverno.mismatch import Mismatch
from admission.policies.kyverno.patterns import Check
from admission.values import Json, Path, with_value

MAX_ITEMS = 20


def with_further_items(check: Check, value: Json, first: Mismatch) -> list[Mismatch]:
    """One mismatch for each item of a list that fails. The check runs again without those found so far."""
    found, taken_out = [first], dict[Path, int]()
    mismatch: Mismatch | None = first
    while mismatch and mismatch.outcome == "fail" and len(found) < MAX_ITEMS:
        path, items, depth = mismatch.path, value, 0
        while depth < len(path) and type(items) is dict:
            items, depth = items.get(path[depth]), depth + 1
        if type(items) is not list or depth == len(path) or type(index := path[depth]) is not int:
            break
        if type(items[index]) is not dict:
            break
        check_turn()
        # Items fail in order, so all that were taken out stood before this one.
        earlier = taken_out.get(path[:depth], 0)
        if mismatch is not first:
            mismatch.path = (*path[:depth], index + earlier, *path[depth + 1 :])
            found.append(mismatch)
        taken_out[path[:depth]] = earlier + 1
        value = with_value(value, path[:depth], items[:index] + items[index + 1 :])
        mismatch = check(value)
    return found
