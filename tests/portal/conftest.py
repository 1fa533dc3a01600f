from tests.portal.log.fixtures import log, new_log  # noqa: F401
