"""The CAs by which the apiserver is to know the webhook."""

from admission.base.data_folder import DataDir
from admission.cluster.api import Api
from admission.cluster.connection import Connection
from admission.registration.reconcile import UnsafeRegistration
from portal.config.deployment import DeploymentSettings
from portal.deployment.own_secret import OwnSecret


def own_bundle(connection: Connection, deployment: DeploymentSettings, data: DataDir) -> bytes:
    """From the chart's Secret, or else the data folder. Raises UnsafeRegistration or LookupFailed."""
    if deployment.tls_secret:
        with Api(connection) as api:
            secret = OwnSecret(api, deployment.namespace, deployment.tls_secret)
        if "ca.crt" not in secret.files:
            raise UnsafeRegistration(f"{secret.title} holds no CA yet; the job `certificates` puts it there")
        return secret.files["ca.crt"]
    path = data.tls / "ca.crt"
    try:
        return checked_bundle(path.read_bytes(), str(path))
    except OSError as error:
        raise UnsafeRegistration(
            f"the CA at {path} cannot be read: {error.strerror}; start the webhook first"
        ) from None


def checked_bundle(bundle: bytes, place: str) -> bytes:
    """The apiserver would store anything, and then fail every call."""
    if b"-----END CERTIFICATE-----" not in bundle:
        raise UnsafeRegistration(f"{place} holds no PEM certificate")
    return bundle
