"""On PYTHONPATH, it shifts a process's time of day by the seconds in the file that CLOCK_SHIFT names."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from django.utils import timezone

_file, _real = Path(os.environ["CLOCK_SHIFT"]), time.time_ns

time.time_ns = lambda: _real() + int(_file.read_text()) * 10**9
time.time = lambda: time.time_ns() / 10**9
timezone.now = lambda: datetime.fromtimestamp(time.time(), UTC)
