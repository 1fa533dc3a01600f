from tests.admission.cluster.fixtures import create, space  # noqa: F401
