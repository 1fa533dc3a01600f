"""What every exception should state: a reason, an owner and an end."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from admission.base.errors import PolicyError
from admission.documents.document import Document
from admission.documents.kinds import GROUP
from admission.values import dig_map


def parse_end(value: object) -> datetime:
    """A date lasts to its end in UTC. A time must name its zone."""
    advice = "write a date as 2027-03-31, or a time as 2027-03-31T18:00:00Z"
    try:
        if type(value) is str and len(value) == len("2027-03-31"):
            return datetime.combine(date.fromisoformat(value) + timedelta(days=1), datetime.min.time(), UTC)
        moment = datetime.fromisoformat(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{value!r} is no date; {advice}") from None
    if moment.tzinfo is None:
        raise ValueError(f"{value!r} has no time zone; {advice}")
    return moment


@dataclass(frozen=True, slots=True)
class Terms:
    ends: datetime | None
    reason: str
    owner: str
    warnings: tuple[PolicyError, ...]


def annotated_terms(
    document: Document, *, reason: str = "", owner: str = "", ends: datetime | None = None
) -> Terms:
    """The terms of another engine's exception, beside those that its own fields give.

    The earlier of two ends holds. A term that is missing is flagged.
    """
    path = ("metadata", "annotations")
    annotations = dig_map(document.body, *path)
    given = {term: str(annotations.get(f"{GROUP}/{term}") or "") for term in ("reason", "owner", "ends")}
    try:
        annotated = parse_end(given["ends"]) if given["ends"] else None
    except ValueError as error:
        raise PolicyError(str(error), path=(*path, f"{GROUP}/ends")) from None
    reason, owner = given["reason"] or reason, given["owner"] or owner
    ends = min(filter(None, (ends, annotated)), default=None)
    warnings: tuple[PolicyError, ...] = ()
    if missing := [term for term, value in zip(given, (reason, owner, ends), strict=True) if not value]:
        cause = f"the exception has no {' or '.join(missing).replace('ends', 'end date')}"
        fix = f"annotate it with {', '.join(f'{GROUP}/{term}' for term in missing)}"
        warnings = (PolicyError(cause, fix=fix, path=("metadata",)),)
    return Terms(ends, reason, owner, warnings)
