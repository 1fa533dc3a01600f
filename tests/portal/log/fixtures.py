import pytest

from admission.spool import writer
from portal.base import broker
from tests.portal.log.rig import Log


@pytest.fixture
def new_log(db, tmp_path, monkeypatch):
    """`new_log(**variables)`: a spool, a shipper and the test database, joined by a list for a broker."""
    monkeypatch.setattr(writer, "SEAL_SECONDS", 3600)  # the tests seal when they choose
    made = []

    def make(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"GATEHOUSE_{name}", value)
        made.append(log := Log(tmp_path / "spool"))
        monkeypatch.setattr(broker, "send", lambda task, message: log.queue.append(message))
        return log

    yield make
    for log in made:
        log.writer.close()


@pytest.fixture
def log(new_log):
    return new_log()
