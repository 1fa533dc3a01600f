"""The jobs that keep the certificates and the standby release."""

from contextlib import ExitStack

from admission.base.errors import Invalid, LookupFailed, PolicyError
from admission.cluster.api import Api, ApiError
from admission.cluster.connection import Connection
from admission.values import JsonObject
from portal.config import config
from portal.deployment import standby
from portal.deployment.certificate_stores import FolderKeeper, SecretKeeper, registered_bundles
from portal.deployment.certificates import CA, CA_KEY
from portal.deployment.rotation import Keeper, Stage, advance
from portal.jobs.handlers import Attempt, JobFailed, job
from portal.jobs.models import UNFINISHED, Job
from portal.jobs.starting import start_job
from portal.registration import lost_releases
from portal.registration.release_copies import copy_of
from portal.store.installation import installation_id
from portal.store.releases import live_number, live_release

PROMPT_SECONDS = 1
RETRY_SECONDS = 10
CHECK_SECONDS = 60

_KEPT = {"state": "left as it is, while a lost release waits"}


def _period(name: str, settled: JsonObject) -> float:
    """By how the last run ended."""
    last = Job.objects.filter(name=name).exclude(state__in=UNFINISHED).order_by("id").last()
    if last and last.state == Job.State.FAILED:
        return RETRY_SECONDS
    return CHECK_SECONDS if last and last.result == settled else PROMPT_SECONDS


def _keeps_certificates() -> bool:
    return bool(config.deployment.tls_secret) or (config.data.tls / CA_KEY).exists()


def _certificates_period() -> float | None:
    return _period("certificates", {"stage": Stage.STEADY}) if _keeps_certificates() else None


def _standby_period() -> float | None:
    if not config.deployment.standby_secrets:
        return None
    return _period("standby", _KEPT if lost_releases.pending().exists() else {"release": live_number()})


@job("certificates", every=_certificates_period)
def keep_certificates(attempt: Attempt) -> JsonObject:
    if not _keeps_certificates():
        raise JobFailed(f"the certificate is not Gatehouse's own: the workers' tls folder has no {CA_KEY}")
    demanded = bool(attempt.job.arguments.get("rotate"))
    try:
        try:
            return {"stage": _advance(demanded)}
        except ApiError as error:
            if error.status != 409:
                raise
            return {"stage": _advance(demanded)}  # another worker took a step meanwhile
    except (LookupFailed, PolicyError) as error:
        raise JobFailed(str(error)) from None


def _advance(demanded: bool) -> Stage:
    connection, settings = config.connection, config.deployment
    with ExitStack() as stack:
        keeper: Keeper
        if settings.tls_secret:
            keeper = SecretKeeper(stack.enter_context(Api(connection)), settings, config.registration.host)
        else:
            keeper = stack.enter_context(FolderKeeper.locked(config.data))
        bundle = keeper.files.get(CA)
        stage = advance(keeper, lambda: _registered(connection), demanded)
        if connection.has_cluster and keeper.files.get(CA) != bundle:
            start_job("register")
        return stage


def _registered(connection: Connection) -> list[bytes]:
    if not connection.has_cluster:
        return []
    with Api(connection) as api:
        return registered_bundles(api, installation_id(), config.registration.by_service)


@job("standby", every=_standby_period)
def keep_standby(_attempt: Attempt) -> JsonObject:
    try:
        with Api(config.connection) as api:
            lost_releases.notice_standby(api)
            if lost_releases.pending().exists():
                return _KEPT
            # Compiled, so a release that does not load replaces none that does.
            number = live_release().number
            standby.store(api, config.deployment, copy_of(number))
    except (LookupFailed, PolicyError, Invalid) as error:
        raise JobFailed(str(error)) from None
    return {"release": number}
