from tests.portal.replay.fixtures import record  # noqa: F401
