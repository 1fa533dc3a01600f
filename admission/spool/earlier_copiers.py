"""Where the mutators of a version without marks may have left a Secret's value."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from admission.base.errors import Invalid, PolicyError
from admission.documents.document import Document
from admission.engine.compiled import Compiled
from admission.engine.marks import UnmarkedCopy
from admission.kube.review import Phase
from admission.releases.document_kinds import compile_document
from admission.rule import Companion, Program


def unmarked_copies(documents: Iterable[Document]) -> list[UnmarkedCopy]:
    """For the documents of all those releases together, so several may have one name."""
    compiled: list[Compiled] = []
    for document in documents:
        with suppress(Invalid):
            compiled.append(compile_document(document, lenient=True))
    companions = [one.value for one in compiled if isinstance(one.value, Companion)]
    found: list[UnmarkedCopy] = []
    for one in compiled:
        if isinstance(program := one.value, Program):
            with suppress(Invalid, PolicyError):
                program = program.link(companions) if program.link else program
            found += _copies_of(program, one.identity.namespace)
    return list(dict.fromkeys(found))


def _copies_of(program: Program, namespace: str) -> Iterator[UnmarkedCopy]:
    for rule in program.rules:
        if rule.phase is Phase.MUTATE and any(read.may_be_secret for read in rule.reads):
            written = sorted(path[1:] for path in rule.paths.written if path[:1] == ("object",))
            for target in rule.targets:
                yield UnmarkedCopy(
                    group=target.group,
                    resource=target.resource,
                    kind=target.kind,
                    namespaces=(namespace,) if namespace else target.namespaces,
                    paths=tuple(written) or ((),),
                )
