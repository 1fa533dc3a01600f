import pytest

from admission.spool import writer
from portal.base import broker
from tests.portal.generation.rig import World
from tests.portal.log.rig import Log


@pytest.fixture
def world(control_plane, db, tmp_path, monkeypatch):
    monkeypatch.setenv("GATEHOUSE_KUBECONFIG", str(control_plane.kubeconfig))
    monkeypatch.setenv("GATEHOUSE_WRITE_RATE", "10000")
    monkeypatch.setattr(writer, "SEAL_SECONDS", 3600)
    log = Log(tmp_path / "spool")
    monkeypatch.setattr(broker, "send", lambda task, message: log.queue.append(message))
    yield World(control_plane, log)
    log.writer.close()
