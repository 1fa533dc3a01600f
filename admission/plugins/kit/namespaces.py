"""The `ignoredNamespaces` setting."""

from pydantic import Field

from admission.documents.schema import Spec
from admission.kube.review import Review


class IgnoringConfig(Spec):
    ignored_namespaces: tuple[str, ...] = Field(
        (), description="Namespaces that are left alone, by exact name."
    )


def ignored_namespace(review: Review, config: IgnoringConfig) -> str | None:
    if review.namespace in config.ignored_namespaces:
        return f"the namespace {review.namespace!r} is ignored"
    return None
