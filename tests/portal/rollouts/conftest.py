from datetime import timedelta

import pytest

from portal.rollouts import judging


@pytest.fixture(autouse=True)
def _database(db, monkeypatch):
    """Every test here has an empty database, and requests that are whole once they are stored."""
    monkeypatch.setattr(judging, "BETWEEN_CALLS", timedelta())
