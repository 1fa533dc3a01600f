"""A pattern as demands. An object that meets them passes; of any other, only the pattern's check can tell."""

from collections.abc import Iterator, Sequence

from admission.base.wildcard import has_wildcard
from admission.kube.demands import EACH, Demand, DemandPath
from admission.policies.kyverno.anchors import Anchor, parse_key
from admission.policies.kyverno.patterns import Compiler, has_wildcard_keys
from admission.policies.kyverno.scalars import compile_scalar
from admission.policies.kyverno.variables import compile_template
from admission.values import Json, with_value

_MAX_DEPTH = 32
_NEED_THE_CHECK = (Anchor.EXISTENCE, Anchor.ADD_IF_ABSENT)


def ways_to_pass(patterns: Sequence[Json], template_path: tuple[str, ...]) -> list[list[Demand]]:
    """One for each pattern, or none if any has a variable, which must resolve even if another passes."""
    templates = [compile_template(pattern) for pattern in patterns]
    if not all(template.is_constant for template in templates):
        return []
    return [[*_demands(with_value(None, template_path, one.value), (), "", "")] for one in templates]


def _demands(pattern: Json, path: DemandPath, parent: str, name: str) -> Iterator[Demand]:
    if type(pattern) not in (dict, list):
        yield Demand(path, compile_scalar(pattern))
    elif len(path) > _MAX_DEPTH or not _comes_apart(pattern, parent, name):
        check = Compiler().node(pattern, parent, name)
        yield Demand(path, lambda value: check(value) is None)
    elif type(pattern) is list:
        yield from _demands(pattern[0], (*path, EACH), "", "")
    else:
        for key, below in pattern.items():
            anchor, field = parse_key(key)
            if anchor in (None, Anchor.CONDITIONAL):
                yield Demand((*path, field))
            if anchor is Anchor.NEGATION:
                yield Demand((*path, field), _never)
            elif anchor is None and below == "*":
                yield Demand((*path, field), _is_set)
            else:
                yield from _demands(below, (*path, field), name, field)


def _comes_apart(pattern: Json, parent: str, name: str) -> bool:
    """Whether it is enough that each of a map's fields passes, or each of a list's items."""
    if not pattern or type(pattern) is list:
        return bool(pattern) and type(pattern[0]) is dict
    wildcards = has_wildcard_keys(parent, name)
    return not any(
        anchor in _NEED_THE_CHECK or (wildcards and has_wildcard(field))
        for anchor, field in map(parse_key, pattern)
    )


def _never(_: Json) -> bool:
    return False


def _is_set(value: Json) -> bool:
    return value is not None
