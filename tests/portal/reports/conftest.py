from tests.portal.log.conftest import log, new_log  # noqa: F401
