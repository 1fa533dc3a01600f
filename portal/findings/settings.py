"""The GATEHOUSE_* variables of scans, Events and reports. docs/reports.md describes them."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from admission.base.errors import PolicyError
from admission.spool.settings import parse_age

RETRY_SECONDS = 60


class Settings(BaseModel, frozen=True):
    scan_every: Annotated[
        timedelta, BeforeValidator(lambda text: timedelta() if text in ("0", "off") else parse_age(text))
    ] = timedelta(hours=1)
    events_per_minute: int = Field(60, ge=0)
    policy_reports: bool = False
    cluster_name: str = Field("", max_length=253)
    reports_keep: Annotated[timedelta, BeforeValidator(parse_age)] = timedelta(days=90)

    @classmethod
    def from_environment(cls) -> "Settings":
        """Raises PolicyError."""
        given = {name: os.environ.get(_variable(name), "").strip() for name in cls.model_fields}
        try:
            return cls.model_validate({name: text for name, text in given.items() if text})
        except ValidationError as invalid:
            first = invalid.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            raise PolicyError(cause, place=_variable(str(first["loc"][0]))) from None


def period(choose: Callable[[Settings], float | None]) -> Callable[[], float | None]:
    """A job's `every`. A mistyped variable must not stop the scheduler: the job runs, and fails on it."""

    def every() -> float | None:
        try:
            return choose(Settings.from_environment())
        except PolicyError:
            return RETRY_SECONDS

    return every


def _variable(name: str) -> str:
    return f"GATEHOUSE_{name.upper()}"
