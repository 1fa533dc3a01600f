from tests.admission.registration.fixtures import api, plane  # noqa: F401
