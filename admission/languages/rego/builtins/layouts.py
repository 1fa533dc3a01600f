"""Writes a time in one of Go's layouts."""

from datetime import datetime, timedelta

from admission.languages.jmespath.moments import _LAYOUT_PIECE

_CODES = {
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


def format_time(layout: str, moment: datetime, nanos: int) -> str:
    return _LAYOUT_PIECE.sub(lambda match: _piece(match[0], bool(match["fraction"]), moment, nanos), layout)


def _piece(piece: str, is_fraction: bool, moment: datetime, nanos: int) -> str:
    if is_fraction:
        text = piece[0] + f"{nanos:09}"[: len(piece) - 1]
        return text.rstrip("0").rstrip(".,") if "9" in piece else text
    if piece in _CODES:
        return moment.strftime(_CODES[piece])
    if piece in _UNPADDED:
        return str(int(moment.strftime(_UNPADDED[piece]))).rjust(len(piece))
    if piece == "pm":
        return moment.strftime("%p").lower()
    return _offset(piece, moment) if piece[1:3] == "07" else piece


def _offset(piece: str, moment: datetime) -> str:
    seconds = (moment.utcoffset() or timedelta()) // timedelta(seconds=1)
    if piece[0] == "Z" and not seconds:
        return "Z"
    parts = (abs(seconds) // 3600, abs(seconds) // 60 % 60, abs(seconds) % 60)
    digits = (":" if ":" in piece else "").join(f"{part:02}" for part in parts)
    return ("-" if seconds < 0 else "+") + digits[: len(piece) - 1]
