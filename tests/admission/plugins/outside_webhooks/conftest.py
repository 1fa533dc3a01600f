from tests.admission.plugins.outside_webhooks.fixtures import hooks, outside  # noqa: F401
