from tests.log.conftest import log, new_log
from tests.registration.conftest import api, own_plane, plane

__all__ = ["api", "log", "new_log", "own_plane", "plane"]
