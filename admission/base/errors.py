"""The errors that cross module borders. Each names its cause and, where there is one, the fix."""

import difflib
from collections.abc import Iterable
from typing import ClassVar

from admission.values import Path, format_path


class PolicyError(Exception):
    """A mistake in a document, found before any request meets it.

    `path` leads to the offending field inside the document. `place` is the document's own place
    (file, line, name); whoever knows it adds it with `at`.
    """

    def __init__(self, cause: str, *, fix: str = "", path: Path = (), place: str = "", line: int = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.path = path
        self.place = place
        self.line = line

    def below(self, *parents: str | int) -> "PolicyError":
        """The same error, seen from an enclosing field."""
        return type(self)(self.cause, fix=self.fix, path=(*parents, *self.path), place=self.place)

    def at(self, place: str, line: int = 0) -> "PolicyError":
        return type(self)(self.cause, fix=self.fix, path=self.path, place=place, line=line)

    def __str__(self) -> str:
        where = ", ".join(part for part in (self.place, format_path(self.path)) if part)
        return describe(where, self.cause, self.fix)


class Dispensable(PolicyError):
    """A mistake in a part that decides nothing. Saving refuses it; `test` and `apply` drop it and warn."""


class UnknownField(Dispensable):
    """A field that the kind does not have."""


class Senseless(PolicyError):
    """A part that contradicts another, or can never act. It is given as a warning, so that what is stored
    keeps running. kubectl is refused if it brings in a new one, as by the engine whose kind this is.
    """


class Ambiguous(PolicyError):
    """A part whose meaning rests on a default that only the newest CRD of its kind fills in. It is a warning.

    `test` and `apply` stand in for a cluster with that CRD, so they put the value at the path in `default`.
    """

    default: ClassVar[tuple[Path, object]]


class Invalid(Exception):
    """Every mistake found in a set of documents."""

    def __init__(self, errors: Iterable[PolicyError]) -> None:
        self.errors = tuple(errors)
        super().__init__("\n".join(map(str, self.errors)))


class EvaluationError(Exception):
    """A rule could not reach a verdict. Its step's failure policy decides."""


class Abort(Exception):
    """Ends a rule with an error that no expression may absorb, as `||` absorbs an EvaluationError."""


class LimitExceeded(Abort):
    """Evaluation went past a limit on time, work or size. The message names the limit."""


class LookupFailed(Abort):
    """The cluster or a remote service gave no answer, so nothing is known about the fact."""


def describe(place: str, cause: str, fix: str = "") -> str:
    """The one way that a place, a cause and a fix become a sentence."""
    text = f"{place}: {cause}" if place else cause
    return f"{text.removesuffix('.')}; {fix}" if fix else text


def suggest(name: str, known: Iterable[str]) -> str:
    """A fix for an unknown name: the nearest valid one, or the list when none is near."""
    names = sorted(known)
    by_folded = {candidate.lower(): candidate for candidate in names}
    if near := difflib.get_close_matches(name.lower(), by_folded, n=1):
        return f"did you mean {by_folded[near[0]]!r}?"
    if not names:
        return "remove it"
    return f"use one of: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}"
