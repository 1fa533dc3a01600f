"""The rows of a plugin's `EXAMPLES` table, which test_catalogue.py runs."""

from dataclasses import dataclass, field

from tests.support.engine import Answers, chain, mutate, release_of, validate


@dataclass
class Example:
    manifest: dict
    config: dict | None = None
    refused: list = field(default_factory=list)
    """The places of the violations."""
    becomes: dict | None = None
    """The object after mutation, if it changes."""
    request: dict = field(default_factory=dict)
    """Arguments of `manifest_review`, such as `operation` and `old`."""
    cluster: Answers | None = None

    def mutated(self, plugin):
        return mutate(self._release(plugin), self.manifest, self.cluster, **self.request)

    def validated(self, plugin):
        return validate(self._release(plugin), self.manifest, self.cluster, **self.request)

    def _release(self, plugin):
        return release_of(chain({"plugin": plugin, "config": self.config or {}}))


def manifest(api_version, kind, spec=None, **metadata):
    metadata = {"name": "web", "namespace": "shop", **metadata}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec or {}}


def messages(decision):
    return [str(violation) for result in decision.denials for violation in result.outcome.violations]
