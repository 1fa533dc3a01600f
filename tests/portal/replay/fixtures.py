"""Recorded traffic in the stored log."""

import time

import pytest

from admission.spool import segments
from admission.spool.batch import Packer
from admission.spool.writer import SpoolWriter
from portal.clusters.models import only_cluster
from portal.config import config
from portal.jobs.models import Job
from portal.log.storing import store
from portal.people.access import local_access
from portal.store.importing import Request, import_documents
from tests.admission.replay.recording import Recording
from tests.support.clusters import context
from tests.support.engine import documents


@pytest.fixture
def record(tmp_path):
    """`record(*policies)` publishes them, and gives a Recording with a `store()`."""

    def start(*policies):
        import_documents(context(), documents(*policies), Request(publish=True), local_access())
        Job.objects.all().delete()
        recording = Recording(*policies, start=time.time_ns() // 1_000_000 - 60_000)
        recording.store = lambda: _store(recording, tmp_path)
        return recording

    return start


def _store(recording, folder):
    spool, packer = SpoolWriter(folder, config.log), Packer("test")
    for decision in recording.decisions:
        spool.append(decision, recording.release)
    spool.close()
    for name in segments.names_in(folder):
        packer.add(folder / name)
    store(packer.message(), cluster=only_cluster())
