import random
from datetime import UTC, datetime

from admission.base.limits import Deadline


class FixedDoor:
    def __init__(self, seconds=60, seed=0):
        self.deadline = Deadline(seconds)
        self.random = random.Random(seed).randbytes

    def now(self):
        return datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)
