from tests.admission.registration.conftest import api, own_plane, plane
from tests.portal.log.conftest import log, new_log

__all__ = ["api", "log", "new_log", "own_plane", "plane"]
