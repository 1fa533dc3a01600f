"""Requires annotations on Pods and on their controllers' templates, and lists every one that is wrong.

Keys are case-sensitive. A plain list of keys accepts any values.

```yaml
annotations:
  example.com/owner:
  example.com/tier: {oneOf: [web, batch]}
  example.com/ticket: {regex: '^OPS-[0-9]+$'}
  example.com/host: {dnsName: true}
```
"""

import re
from collections.abc import Iterator
from functools import cached_property

from pydantic import Field, field_validator

from admission.base.dns import DNS_LABEL
from admission.base.regex import Regex, compile_regex
from admission.cluster.door import Door
from admission.documents.schema import Spec
from admission.kube.review import Review
from admission.kube.workloads import TEMPLATE_PATHS
from admission.plugin import Plugin
from admission.plugins.kit.namespaces import IgnoringConfig, ignored_namespace
from admission.plugins.kit.paths import annotations, in_templates
from admission.rule import Violation
from admission.targets import Target
from admission.values import Json, dig_map, format_path

_PATHS = {
    key: (*path, "metadata", "annotations")
    for key, path in TEMPLATE_PATHS.items()
    if key[1] not in ("PodTemplate", "ReplicationController")
}
_LABEL = re.compile(DNS_LABEL, re.ASCII | re.IGNORECASE)


class Value(Spec):
    one_of: tuple[str, ...] | None = Field(None, min_length=1, description="The value is one of these.")
    regex: str | None = Field(
        None, description="The value holds a match of this RE2 pattern; anchor it with ^ and $."
    )
    dns_name: bool = Field(False, description="The value is a DNS name.")

    @field_validator("regex")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        compile_regex(pattern)
        return pattern

    @cached_property
    def compiled(self) -> Regex | None:
        return None if self.regex is None else compile_regex(self.regex)

    def unmet(self, value: str | None) -> list[str]:
        """The demands that the value fails; with no value, all of them."""
        wanted = []
        if self.one_of and value not in self.one_of:
            wanted.append(f"one of {', '.join(map(repr, self.one_of))}")
        if self.compiled and (value is None or not self.compiled.search(value)):
            wanted.append(f"a match of {self.regex}")
        if self.dns_name and (value is None or not _is_dns_name(value)):
            wanted.append("a DNS name")
        return wanted


class Config(IgnoringConfig):
    annotations: dict[str, Value] = Field(
        min_length=1,
        description="Each required key, with the rule for its value. With no rule, any value will do.",
    )
    deny_other_kinds: bool = Field(
        False,
        description="Refuse all but Pods, Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs "
        "and CronJobs. Narrow the chain's scope first.",
    )

    @field_validator("annotations", mode="before")
    @classmethod
    def _bare_keys(cls, given: Json) -> Json:
        if type(given) is list and all(type(key) is str for key in given):
            given = dict.fromkeys(given)
        if type(given) is dict:
            return {key: {} if rule is None else rule for key, rule in given.items()}
        return given


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    path = _PATHS.get((review.route.group, review.route.kind))
    if path is None:
        yield Violation(
            f"the kind {review.route.kind} is not one whose pods are checked, and denyOtherKinds is set"
        )
        return
    annotations = dig_map(review.object, *path)
    for key, rule in config.annotations.items():
        value = str(annotations[key] or "") if key in annotations else None
        wanted = " and ".join(rule.unmet(value))
        if value is None or wanted:
            # The value is left out: it may be long, and the client has it.
            cause = "the annotation is missing" if value is None else "the value is not allowed"
            yield Violation(cause, format_path((*path, key)), f"set it to {wanted}" if wanted else "add it")


def _is_dns_name(value: str) -> bool:
    name = value.removesuffix(".")
    return len(name) <= 253 and all(map(_LABEL.fullmatch, name.split(".")))


def _targets(config: Config) -> list[Target]:
    if config.deny_other_kinds:
        return [Target()]
    return [Target(group=group, resource=f"{kind.lower()}s") for group, kind in _PATHS]


PLUGIN = Plugin(
    name="EnforcePodAnnotations",
    summary="Requires annotations on Pods and pod templates.",
    config=Config,
    targets=_targets,
    paths=lambda config: in_templates(annotations(*config.annotations), *TEMPLATE_PATHS.values()),
    ignores=ignored_namespace,
    validate=check,
)
