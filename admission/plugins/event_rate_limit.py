"""Refuses Events with 429 when they come faster than a limit allows.

Each limit keeps token buckets, full at first. Every limit spends a token even if another refuses; a dry run
spends none.

Differences from upstream:

- Each webhook worker has its own buckets, so the real rate is `qps` times workers times replicas.
- Events of `events.k8s.io` are limited too, by `regarding` and `deprecatedSource`.
"""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from admission.cluster.door import Door
from admission.cluster.queries import TakeToken
from admission.documents.schema import Spec
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import USER, Plugin, RefusalStatus, Yielded
from admission.rule import Violation
from admission.targets import Target
from admission.values import dig_map


class Limit(Spec):
    type: Literal["Server", "Namespace", "User", "SourceAndObject"] = Field(
        description="What shares a bucket."
    )
    qps: int = Field(gt=0, description="Tokens added each second.")
    burst: int = Field(gt=0, description="A bucket's size.")
    cache_size: int = Field(
        0,
        ge=0,
        le=1_000_000,
        description="How many buckets are kept; 0 means 4096. One that is dropped starts full.",
    )


class Config(Spec):
    api_version: str = Field("", description="Accepted so that the apiserver's file can be pasted in.")
    kind: Literal["Configuration"] | None = Field(None, description="As for `apiVersion`.")
    limits: tuple[Limit, ...] = Field(min_length=1, description="All of them apply.")


def check(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    for limit in config.limits:
        key = _key(limit, review)
        if not door.ask(TakeToken(limit.type, limit.qps, limit.burst, limit.cache_size or 4096, key)):
            whose = f" for {key}" if key else ""
            yield Violation(f"the {limit.type} limit on Events is reached{whose}", fix="send fewer")
            yield RefusalStatus(429, "TooManyRequests")


def _key(limit: Limit, review: Review) -> str:
    if limit.type != "SourceAndObject":
        return {"Namespace": review.namespace, "User": review.username}.get(limit.type, "")
    event = review.subject
    source = dig_map(event, "source") or dig_map(event, "deprecatedSource")
    about = dig_map(event, "involvedObject") or dig_map(event, "regarding")
    parts = [
        *map(source.get, ("component", "host")),
        *map(about.get, ("kind", "namespace", "name", "uid", "apiVersion")),
    ]
    return "/".join(str(part or "")[:253] for part in parts)


PLUGIN = Plugin(
    name="EventRateLimit",
    summary="Limits how fast Events are written.",
    config=Config,
    targets=lambda _: [Target(group=group, resource="events") for group in ("", "events.k8s.io")],
    paths=lambda _: USER | in_objects("source", "deprecatedSource", "involvedObject", "regarding"),
    ignores=lambda review, _: "a dry run spends no token" if review.dry_run else None,
    validate=check,
    background=False,
)
