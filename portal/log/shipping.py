"""Ship a spool through the broker, with receipts from the database."""

import time
from collections.abc import Callable
from pathlib import Path

from django.db import Error as DatabaseError
from django.db import connection

from admission.spool import shipping
from portal.base import broker
from portal.log.ids import to_milliseconds
from portal.log.models import Receipt
from portal.log.storing import TASK


class _Workers:
    def send(self, message: str) -> None:
        broker.send(TASK, message)

    def receipts(self, names: list[str]) -> dict[str, int]:
        try:
            found = list(Receipt.objects.filter(name__in=names).values_list("name", "stored_at"))
        except DatabaseError:
            connection.close()
            raise
        return {name: to_milliseconds(stored_at) for name, stored_at in found}


class Shipper(shipping.Shipper):
    def __init__(self, folder: Path, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__(folder, _Workers(), clock)
