import itertools
from contextlib import ExitStack, closing

import pytest
from django.db import connection

from portal.base import broker
from portal.fleet import snapshot
from portal.fleet.endpoints import AgentEndpoints
from tests.portal.fleet.rig import Replica


@pytest.fixture
def sent(monkeypatch):
    """What went to the broker, as (task, *arguments)."""
    messages = []
    monkeypatch.setattr(broker, "send", lambda *message, **_: messages.append(message))
    return messages


@pytest.fixture
def endpoints(db, sent, monkeypatch):
    monkeypatch.setattr(snapshot, "FRESH_SECONDS", 0)
    monkeypatch.setattr(connection, "close", lambda: None)
    return AgentEndpoints(pages=None)


@pytest.fixture
def new_replica(endpoints, tmp_path):
    numbers = itertools.count()
    with ExitStack() as stack:

        def make(token, application=endpoints, **options):
            replica = Replica(application, token, tmp_path / f"replica-{next(numbers)}", **options)
            return stack.enter_context(closing(replica))

        yield make
