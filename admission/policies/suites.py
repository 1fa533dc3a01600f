"""What `gatehouse test` and a family's reader of test files give each other."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from admission.cluster.queries import AnswerSource
from admission.documents.document import Document
from admission.engine.release import Release
from admission.engine.step import Step
from admission.policies.evaluation import Evaluation
from admission.values import JsonObject

Replies = Mapping[tuple[str, str], JsonObject]
"""Each is {"status": code, "body": value}, by method ("" for any) and by URL or apiserver path."""


@dataclass(frozen=True, slots=True)
class Row:
    test: str
    policy: str = ""
    rule: str = ""
    resource: str = ""
    expected: str = ""
    actual: str = ""
    ok: bool = False
    reason: str = ""
    """The engine's message, or a diff."""
    error: str = ""
    """Why the test could not load."""


@dataclass(slots=True)
class Report:
    rows: list[Row] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What a test gives beside its policies and resources. `apply` takes the files as flags."""

    values: Document | None = None
    user_info: Document | None = None
    cluster_files: Sequence[Path] = ()
    replies: Replies = field(default_factory=dict)
    operation: str = ""
    """Of every request, whatever the values say."""


class Evaluator(Protocol):
    def run(self, manifest: JsonObject) -> Evaluation: ...

    def run_payload(self, payload: JsonObject) -> Evaluation: ...


class Runner(Protocol):
    """The parts that know every family, and so lie above each. Any of them may raise Invalid."""

    @property
    def lenient(self) -> bool:
        """Whether a rule that did not match passes for any expected result."""

    def gather(self, paths: Iterable[Path]) -> list[Document]:
        """The policies among these files and folders, in the order given."""

    def compile(self, documents: Sequence[Document]) -> Release:
        """Without a chain, its steps are in the order of the documents, as test tools run them."""

    def has_named_rules(self, step: Step) -> bool: ...

    def cluster(self, objects: Iterable[JsonObject]) -> AnswerSource:
        """One that holds just these."""

    def evaluator(self, release: Release, surroundings: Surroundings) -> Evaluator:
        """It treats a manifest as `apply` does."""
