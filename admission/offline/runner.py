"""What `gatehouse test` lends to the family that reads a test file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from admission.base.errors import Invalid
from admission.cluster.queries import AnswerSource
from admission.documents.document import Document
from admission.engine.release import Release
from admission.engine.step import Step
from admission.offline.file_cluster import FileCluster
from admission.offline.given_replies import GivenReplies
from admission.offline.surroundings import load_setting
from admission.offline.trial import OPERATION, Trial
from admission.policies.suites import Surroundings
from admission.releases.document_kinds import identify
from admission.releases.families import KINDS
from admission.releases.gathering import gather_policies
from admission.releases.linking import compile_release
from admission.values import JsonObject


@dataclass(frozen=True, slots=True)
class OfflineRunner:
    lenient: bool = False
    behind: AnswerSource | None = None
    """Answers what the files do not, such as a registry."""

    def gather(self, paths: Iterable[Path]) -> list[Document]:
        gathered = [gather_policies([path]) for path in dict.fromkeys(paths)]
        if errors := [error for one in gathered for error in one.errors]:
            raise Invalid(errors)
        return [document for one in gathered for document in one.documents]

    def compile(self, documents: Sequence[Document]) -> Release:
        release = compile_release(documents, lenient=True)
        if any(step.chain for step in release.steps):
            return release
        position = {identify(document): index for index, document in enumerate(documents)}
        steps = sorted(release.steps, key=lambda step: position[step.policy] if step.policy else 0)
        return Release(release.number, tuple(steps), release.exemptions, warnings=release.warnings)

    def has_named_rules(self, step: Step) -> bool:
        return step.policy is not None and KINDS[step.policy.group, step.policy.kind].has_named_rules

    def cluster(self, objects: Iterable[JsonObject]) -> AnswerSource:
        return FileCluster(objects, behind=self.behind)

    def evaluator(self, release: Release, surroundings: Surroundings) -> Trial:
        overrides = {OPERATION: surroundings.operation} if surroundings.operation else {}
        setting = load_setting(
            surroundings.values, surroundings.user_info, surroundings.cluster_files, overrides
        )
        cluster = GivenReplies(surroundings.replies, setting.cluster(self.behind))
        return Trial(release, setting, cluster, explain=True)
