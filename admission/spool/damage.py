"""Count what a damaged segment has lost, and keep the remains for a look."""

from contextlib import suppress
from pathlib import Path

from admission.base.limits import MIB
from admission.spool import segments
from admission.spool.drops import DROPPED
from admission.spool.record import Gap, Loss, id_time

ESTIMATED_DAMAGE = "damaged_estimate"
"""The reason of a gap in a segment whose writer died before it could count."""
SET_ASIDE_FILES = 100
SET_ASIDE_BYTES = MIB
USUAL_LINE_BYTES = 4000


def account_for(path: Path, content: bytes, accounted: int, damaged: list[bytes], last: int) -> list[Gap]:
    """`accounted` is the number of decisions that the sound lines hold or count. Noise alone loses none."""
    written = segments.count_of(path)
    lost = _estimate(content, accounted, damaged) if written is None else max(0, written - accounted)
    denied = path.suffix == segments.DENIED
    folder = path.parent / "damaged"
    if not (folder / path.name).exists():  # or the segment is being sent again
        DROPPED.labels(Loss.DAMAGED, "denied" if denied else "allowed").inc(lost)
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / path.name).write_bytes(b"\n".join(damaged)[:SET_ASIDE_BYTES])
        for old in sorted(folder.iterdir())[:-SET_ASIDE_FILES]:
            old.unlink()
    reason = ESTIMATED_DAMAGE if written is None else Loss.DAMAGED
    first, last = sorted((id_time(path.name), last))
    return [Gap(reason, first, last, 0 if denied else lost, lost if denied else 0)] if lost else []


def _estimate(content: bytes, sound: int, damaged: list[bytes]) -> int:
    """By size, since zeroed blocks run many records together into one line."""
    usual = (len(content) - sum(map(len, damaged))) / sound if sound else USUAL_LINE_BYTES
    return sum(max(1, round(len(line) / usual)) for line in damaged)
