"""The one search of the log, for the command line and the admin."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from admission.review import OPERATIONS, Phase
from admission.spool.settings import parse_age
from portal.log.ids import first_id_at
from portal.log.models import NAME_LENGTH, RESULTS, Decision

_ID = re.compile(r"\b[0-9a-f]{32}\b")
_LABELLED_ID = re.compile(r"\(decision ([0-9a-f]{32})\)")
_EXACT = ("namespace", "kind", "user", "release", "phase", "operation", "id")


@dataclass(frozen=True)
class Search:
    """Pages follow from an id and never from an offset, so the last is as quick as the first.

    `decisions` has the alias `key`: the id, in the table whose index drives the search.
    """

    decisions: QuerySet[Decision]
    start: UUID | None = None
    end: UUID | None = None

    def page(self, size: int, *, newest_first: bool, beyond: UUID | None = None) -> QuerySet[Decision]:
        """The decisions that follow `beyond` in this order."""
        start, end = self.start, self.end
        # One bound a side: given two, SQLite may seek by the looser.
        if beyond and newest_first:
            end = min(beyond, end or beyond)
        elif beyond:
            following = UUID(int=min(beyond.int + 1, 2**128 - 1))
            start = max(following, start or following)
        bounds = {name: bound for name, bound in (("key__gte", start), ("key__lt", end)) if bound}
        return self.decisions.filter(**bounds).order_by("-key" if newest_first else "key")[:size]

    def pages(self, size: int, *, newest_first: bool = False) -> Iterator[list[Decision]]:
        """All of them, in constant memory and with no transaction held open."""
        beyond = None
        while page := list(self.page(size, newest_first=newest_first, beyond=beyond)):
            yield page
            if len(page) < size:
                return
            beyond = page[-1].id


class _Moment(forms.DateTimeField):
    """A time, which is in UTC unless it names a zone, or an age."""

    default_error_messages = {"invalid": "Give an age such as 2h or 7d, or a time such as 2026-01-31T09:00."}
    input_formats = ()  # only ISO 8601: 01/02/2026 has two readings

    def to_python(self, value: Any) -> datetime | None:
        try:
            return timezone.now() - parse_age(str(value or "").strip())
        except ValueError:
            return super().to_python(value)


def _text(hint: str = "") -> forms.CharField:
    return forms.CharField(required=False, max_length=NAME_LENGTH, help_text=hint)


def _choice(*choices: str) -> forms.ChoiceField:
    message = f"Choose one of: {', '.join(choices)}."
    listed = [("", "any"), *((choice, choice) for choice in choices)]
    return forms.ChoiceField(required=False, choices=listed, error_messages={"invalid_choice": message})


class SearchForm(forms.Form):
    id = forms.CharField(required=False, label="Decision", help_text="An id, or a whole denial")
    since = _Moment(required=False, help_text="2h, 7d or 2026-01-31T09:00")
    until = _Moment(required=False)
    namespace = _text()
    kind = _text("Pod")
    name = _text("web or web-*")
    user = _text()
    policy = _text("A policy or a plugin")
    result = _choice(*RESULTS)
    release = forms.IntegerField(required=False, min_value=0, max_value=2**31 - 1)
    phase = _choice(*Phase)
    operation = _choice(*sorted(OPERATIONS))

    def clean_id(self) -> UUID | None:
        if not (text := self.cleaned_data["id"].lower()):
            return None
        # A message may quote a name or a digest that looks like an id.
        if not (found := _LABELLED_ID.findall(text) or _ID.findall(text)):
            raise forms.ValidationError("A decision's id has 32 hexadecimal digits.")
        return UUID(found[-1])

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", "This is before the start of the period.")

    def search(self, decisions: QuerySet[Decision]) -> Search:
        """Call on a valid form, with the decisions that the user may see."""
        given = {field: value for field, value in self.cleaned_data.items() if value not in ("", None)}
        decisions = decisions.filter(**{field: given[field] for field in _EXACT if field in given})
        if result := given.get("result"):
            decisions = decisions.filter(RESULTS[result])
        if name := given.get("name"):
            decisions = _named(decisions, name)
        if policy := given.get("policy"):
            decisions = decisions.filter(mentions__step=policy)
        start, end = (first_id_at(given[field]) if field in given else None for field in ("since", "until"))
        return Search(decisions.alias(key=F("mentions__decision" if policy else "id")), start, end)


def _named(decisions: QuerySet[Decision], name: str) -> QuerySet[Decision]:
    if not name.endswith("*"):
        return decisions.filter(name=name)
    # In the mutating call, a controller's Pod has only its generateName.
    prefix = name.removesuffix("*")
    return decisions.filter(Q(name__startswith=prefix) | Q(name="", generate_name__startswith=prefix))
