"""Where the two SCC plugins get their SCCs, and in which order they try them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Self

import orjson
from pydantic import Field, model_validator

from admission.base.errors import Invalid, suggest
from admission.cluster.access import ACCESS_REVIEWS
from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES, ListObjects, Read
from admission.documents.schema import Spec, parse
from admission.plugin import Advice, Yielded
from admission.plugins.kit.constraints.choosing import Candidate, Chooser, Family
from admission.plugins.kit.constraints.scc import GROUP_RANGES, MCS, SCC, UID_RANGE, parse_block, parse_blocks
from admission.plugins.kit.openshift import ask_api
from admission.plugins.kit.originals import refuse_twins
from admission.rule import Violation
from admission.values import JsonObject, dig, dig_map, format_path

SCCS = Family("SCC", "securitycontextconstraints", ("security.openshift.io",), "openshift.io/scc", False)
COLLECTS = ("SecurityContextConstraints", "constraints")
REQUIRED_SCC = ("metadata", "annotations", "openshift.io/required-scc")

_API = "security.openshift.io/v1"
_SUPPLY = "import your SecurityContextConstraints as documents, or list them in `constraints`"


class NamespaceDefaults(Spec):
    uid_range: str = Field("", description=f"For `{UID_RANGE}`, such as `1000000000/10000`.")
    supplemental_groups: str = Field("", description=f"For `{GROUP_RANGES}`.")
    mcs: str = Field("", description=f"For `{MCS}`, such as `s0:c26,c5`.")

    @model_validator(mode="after")
    def _has_blocks(self) -> Self:
        if self.uid_range:
            parse_block(self.uid_range)
        if self.supplemental_groups:
            parse_blocks(self.supplemental_groups)
        return self


class SCCConfig(Spec):
    constraints: tuple[SCC, ...] = Field((), description="SCCs, beside those imported as documents.")
    from_cluster: bool = Field(False, description="Read the cluster's SCCs even if some are given.")
    access_reviews: bool = Field(True, description="If false, only an SCC's `users` and `groups` grant it.")
    namespace_defaults: NamespaceDefaults = Field(
        default_factory=NamespaceDefaults.model_construct,
        description="For annotations that a namespace lacks.",
    )

    @model_validator(mode="after")
    def _no_twins(self) -> Self:
        refuse_twins("SCC", (one.metadata.name for one in self.constraints))
        return self

    @property
    def reads_cluster(self) -> bool:
        return self.from_cluster or not self.constraints

    def reads(self) -> list[Read]:
        sccs = [Read(_API, SCCS.resource, verb="list", cached=True)] if self.reads_cluster else []
        return [NAMESPACES, *sccs, *([ACCESS_REVIEWS] if self.access_reviews else [])]


def judge_by_sccs(
    pod: JsonObject,
    users: Sequence[JsonObject],
    namespace: str,
    config: SCCConfig,
    door: Door,
    judge: Callable[[Chooser], Iterable[Yielded]],
) -> Iterator[Yielded]:
    stored, unreadable = _stored(door) if config.reads_cluster else ([], [])
    yield from unreadable
    sccs = {one.metadata.name: one for one in (*stored, *config.constraints)}
    required = dig(pod, *REQUIRED_SCC)
    if not sccs:
        yield Violation("there are no SecurityContextConstraints, so none admits the pod", fix=_SUPPLY)
    elif required and str(required) not in sccs:
        yield Violation(
            f"there is no SCC {required!r}", format_path(REQUIRED_SCC), suggest(str(required), sccs)
        )
    else:
        annotations = partial(_annotations, namespace, config.namespace_defaults, door)
        ranked = sorted(sccs.values(), key=lambda one: (-one.priority, one.score, one.metadata.name))
        candidates = [
            Candidate(one.metadata.name, [one], partial(one.terms, annotations))
            for one in ([sccs[str(required)]] if required else ranked)
        ]
        yield from judge(Chooser(SCCS, candidates, users, namespace, door, config.access_reviews))


def _stored(door: Door) -> tuple[list[SCC], list[Advice]]:
    """One SCC that cannot be read must not stop the pods of all the others."""
    sccs, unreadable = [], []
    for body in ask_api(door, ListObjects(_API, SCCS.resource), _SUPPLY) or ():
        try:
            sccs.append(_parsed(orjson.dumps(body)))
        except Invalid as invalid:
            name = dig(body, "metadata", "name")
            unreadable.append(Advice(f"the cluster's SCC {name!r} is left out: {invalid.errors[0]}"))
    return sccs, unreadable


@lru_cache(maxsize=256)
def _parsed(body: bytes) -> SCC:
    return parse(SCC, orjson.loads(body))


def _annotations(namespace: str, defaults: NamespaceDefaults, door: Door) -> JsonObject:
    own = dig_map(door.namespace(namespace), "metadata", "annotations")
    groups = "" if UID_RANGE in own else defaults.supplemental_groups
    return {UID_RANGE: defaults.uid_range, GROUP_RANGES: groups, MCS: defaults.mcs} | own
