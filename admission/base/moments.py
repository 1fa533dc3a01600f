"""Points in time in Go's layouts, which spell out the moment `Mon Jan 2 15:04:05 MST 2006`."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from admission.base.caching import cache_short
from admission.base.duration import MICROSECOND, SECOND

RFC3339 = "2006-01-02T15:04:05Z07:00"

# Go's calendar has a year 0, which layouts without a year produce, and Python's has none. The
# calendar repeats every 400 years, so each date is worked out in the cycle that starts in 2000.
_CYCLE = timedelta(days=146_097) // timedelta(seconds=1) * SECOND
_CYCLE_START = datetime(2000, 1, 1)
_YEAR_2000 = 5 * _CYCLE - 366 * 86_400 * SECOND
_YEAR_1970 = _YEAR_2000 - 946_684_800 * SECOND

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_SHORT_MONTHS = [name[:3] for name in _MONTHS]
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_OFFSETS = ("07:00:00", "070000", "07:00", "0700", "07")
_ONE_OR_TWO, _TWO = r"\d\d?", r"\d\d"

_ELEMENTS = {  # in a layout: (the field it sets, what it matches), longer spellings first
    "January": ("month_name", f"(?i){'|'.join(_MONTHS)}"),
    "Jan": ("month_name", f"(?i){'|'.join(_SHORT_MONTHS)}"),
    "Monday": ("weekday", f"(?i){'|'.join(_DAYS)}"),
    "Mon": ("weekday", f"(?i){'|'.join(name[:3] for name in _DAYS)}"),
    "MST": ("zone_name", r"UTC|GMT(?:[+-]\d\d?)?|ChST|MeST|WITA|[A-Z]{2,4}T|[A-Z]{3}|[+-]\d\d?"),
    "2006": ("year", r"\d{4}"),
    "002": ("year_day", r"\d{3}"),
    "__2": ("year_day", r" {0,2}\d{1,3}"),
    "_2": ("day", r" ?\d\d?"),
    "01": ("month", _TWO),
    "02": ("day", _TWO),
    "03": ("hour12", _TWO),
    "04": ("minute", _TWO),
    "05": ("second", _TWO),
    "06": ("short_year", _TWO),
    "15": ("hour", _ONE_OR_TWO),
    "1": ("month", _ONE_OR_TWO),
    "2": ("day", _ONE_OR_TWO),
    "3": ("hour12", _ONE_OR_TWO),
    "4": ("minute", _ONE_OR_TWO),
    "5": ("second", _ONE_OR_TWO),
    "PM": ("half", "AM|PM"),
    "pm": ("half", "am|pm"),
    **{f"-{form}": ("offset", "[+-]" + re.sub(r"\d", r"\\d", form)) for form in _OFFSETS},
    **{f"Z{form}": ("offset", "Z|[+-]" + re.sub(r"\d", r"\\d", form)) for form in _OFFSETS},
}
_GUARDS = {"Jan": "(?![a-z])", "Mon": "(?![a-z])", "_2": "(?!006)"}
_LAYOUT_PIECE = re.compile(
    r"(?P<fraction>[.,](?:0+|9+)(?!\d))|" + "|".join(e + _GUARDS.get(e, "") for e in _ELEMENTS) + "| +|.",
    re.DOTALL,
)
_ANY_FRACTION = r"(?:[.,]\d+)?"
_STRFTIME = {
    "January": "%B",
    "Jan": "%b",
    "Monday": "%A",
    "Mon": "%a",
    "MST": "%Z",
    "2006": "%Y",
    "06": "%y",
    "01": "%m",
    "02": "%d",
    "002": "%j",
    "15": "%H",
    "03": "%I",
    "04": "%M",
    "05": "%S",
    "PM": "%p",
}
_UNPADDED = {"1": "%m", "2": "%d", "_2": "%d", "__2": "%j", "3": "%I", "4": "%M", "5": "%S"}


@dataclass(frozen=True, slots=True)
class Moment:
    """Nanoseconds since the start of the year 1 in UTC, and the zone's seconds east of UTC."""

    nanos: int
    offset: int = 0

    @classmethod
    def of_unix(cls, seconds: int) -> "Moment":
        return cls(_YEAR_1970 + seconds * SECOND)

    @classmethod
    def of(cls, time: datetime) -> "Moment":
        elapsed = time - _CYCLE_START.replace(tzinfo=UTC)
        return cls(_YEAR_2000 + elapsed // timedelta(microseconds=1) * MICROSECOND)

    def clock(self) -> datetime:
        """The local date and time, right in all but the year's 400-year cycle."""
        return _CYCLE_START + timedelta(seconds=self._since_2000() % _CYCLE // SECOND)

    def _since_2000(self) -> int:
        return self.nanos + self.offset * SECOND - _YEAR_2000

    def __str__(self) -> str:
        clock = self.clock()
        year = clock.year + self._since_2000() // _CYCLE * 400
        hours, minutes = divmod(abs(self.offset) // 60, 60)
        zone = f"{'-' if self.offset < 0 else '+'}{hours:02}:{minutes:02}" if self.offset else "Z"
        return f"{year:04}-{clock:%m-%dT%H:%M:%S}{zone}"


@cache_short(maxsize=256)
def _readers(layout: str) -> list[tuple[str, re.Pattern[str]]]:
    readers: list[tuple[str, str]] = []
    for match in _LAYOUT_PIECE.finditer(layout):
        piece = match[0]
        if match["fraction"]:
            if readers[-1:] == [("fraction", _ANY_FRACTION)]:
                readers.pop()
            readers.append(("fraction", _ANY_FRACTION if "9" in piece else rf"[.,]\d{{{len(piece) - 1}}}"))
        else:
            readers.append(_ELEMENTS.get(piece) or ("", " +|$" if piece[0] == " " else re.escape(piece)))
            if readers[-1][0] == "second":
                readers.append(("fraction", _ANY_FRACTION))
    return [(field, re.compile(pattern, re.ASCII)) for field, pattern in readers]


def parse_time(layout: str, text: str) -> Moment:
    """Raises ValueError. A zone given only by name counts as UTC, as it does for Go in a container."""
    fields: dict[str, str] = {}
    position = 0
    for field, reader in _readers(layout):
        if (match := reader.match(text, position)) is None:
            break
        fields[field], position = match[0], match.end()
    else:
        if position == len(text):
            return _assemble(fields)
    raise ValueError(f"{text[:80]!r} is not a time in the layout {layout[:80]!r}")


def _assemble(fields: dict[str, str]) -> Moment:
    year, month, hour = int(fields.get("year", 0)), int(fields.get("month", 1)), int(fields.get("hour", 0))
    if short := fields.get("short_year"):
        year = int(short) + (1900 if short >= "69" else 2000)
    if name := fields.get("month_name"):
        month = _SHORT_MONTHS.index(name[:3].lower()) + 1
    if "hour12" in fields and (hour := int(fields["hour12"])) > 12:
        raise ValueError("hour must be in 0..12")
    half = fields.get("half", "").upper()
    hour += 12 if half == "PM" and hour < 12 else -12 if half == "AM" and hour == 12 else 0
    cycles, year = divmod(year - 2000, 400)
    day, minute, second = (
        int(fields.get("day", 1)),
        int(fields.get("minute", 0)),
        int(fields.get("second", 0)),
    )
    clock = datetime(2000 + year, month, day, hour, minute, second, tzinfo=UTC)
    if "year_day" in fields:
        clock = clock.replace(month=1, day=1) + timedelta(days=int(fields["year_day"]) - 1)
        if clock.year != 2000 + year:
            raise ValueError("day is out of range for year")
    offset = _offset(fields.get("offset", "Z"))
    nanos = int(fields.get("fraction", "")[1:10].ljust(9, "0"))
    return Moment(Moment.of(clock).nanos + cycles * _CYCLE + nanos - offset * SECOND, offset)


def _offset(text: str) -> int:
    digits = text[1:].replace(":", "").ljust(6, "0")
    hours, minutes, seconds = int(digits[:2]), int(digits[2:4]), int(digits[4:])
    if hours > 24 or minutes > 60 or seconds > 60:
        raise ValueError("the zone's offset is out of range")
    return (hours * 3600 + minutes * 60 + seconds) * (-1 if text[0] == "-" else 1)


def format_time(layout: str, moment: datetime, nanos: int) -> str:
    return _LAYOUT_PIECE.sub(lambda match: _written(match[0], bool(match["fraction"]), moment, nanos), layout)


def _written(piece: str, is_fraction: bool, moment: datetime, nanos: int) -> str:
    if is_fraction:
        text = piece[0] + f"{nanos:09}"[: len(piece) - 1]
        return text.rstrip("0").rstrip(".,") if "9" in piece else text
    if piece in _STRFTIME:
        return moment.strftime(_STRFTIME[piece])
    if piece in _UNPADDED:
        return str(int(moment.strftime(_UNPADDED[piece]))).rjust(len(piece))
    if piece == "pm":
        return moment.strftime("%p").lower()
    return _written_offset(piece, moment) if piece[1:3] == "07" else piece


def _written_offset(piece: str, moment: datetime) -> str:
    seconds = (moment.utcoffset() or timedelta()) // timedelta(seconds=1)
    if piece[0] == "Z" and not seconds:
        return "Z"
    parts = (abs(seconds) // 3600, abs(seconds) // 60 % 60, abs(seconds) % 60)
    digits = (":" if ":" in piece else "").join(f"{part:02}" for part in parts)
    return ("-" if seconds < 0 else "+") + digits[: len(piece) - 1]
