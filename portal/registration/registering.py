"""One run of the registration: choose the release, reconcile, and note how it went."""

import logging
import time
from base64 import b64encode
from typing import Any

from django.utils import timezone

from admission.base.errors import Invalid, LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.engine.release import Release
from admission.registration import hidden
from admission.registration.configurations import Registrant
from admission.registration.options import Options
from admission.registration.reconcile import UnsafeRegistration, reconcile
from admission.registration.removal import ALL, held, registered, remove
from admission.releases.disk_copy import compile_copy
from portal.clusters.agents.messages import AgentSettings
from portal.clusters.agents.models import Agent
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster
from portal.deployment.bundles import checked_bundle, own_bundle
from portal.deployment.hooks import registered_hooks
from portal.registration import lapses, lost_releases
from portal.registration.cluster_identity import OtherCluster, check_home
from portal.registration.hook_tokens import note_registered, token_to_register
from portal.registration.models import Registration
from portal.registration.release_copies import mark_of
from portal.registration.replicas import in_force, reported_releases
from portal.store.installation import current_installation, installation_id
from portal.store.models import Installation
from portal.store.releases import compiled_release, live_release, release_holds
from portal.store.server_flags import note_connection, remember_flags

PATIENCE_SECONDS = 2.5
"""How long the first run waits for the replicas. Later ones do not, as they share a queue with the log."""

State = Registration.State

log = logging.getLogger(__name__)


def register(context: ClusterContext) -> Registration:
    """Raises OtherCluster."""
    cluster = context.cluster
    before = Registration.objects.filter(cluster=cluster).first()
    if context.agent:
        Agent.objects.update_or_create({"workers_at": timezone.now()}, cluster=cluster)
        remember_flags(context, AgentSettings.model_validate(context.agent.settings).skip_rules)
    try:
        check_home(context, claim=True)
        found = _run(context, Registration.objects.filter(cluster=cluster).first())  # a move has none
    except (LookupFailed, UnsafeRegistration, Invalid) as error:
        found = {"state": State.FAILED, "detail": str(error)}
    except OtherCluster as error:
        if not context.agent:
            raise
        found = {"state": State.FAILED, "detail": f"its kubeconfig is wrong: {error}"}
    if found["detail"] and (before is None or before.detail != found["detail"]):
        log.warning("The registration is not up to date: %s", found["detail"])
    found["checked_at"] = timezone.now()
    note_connection(cluster)
    return Registration.objects.update_or_create(cluster=cluster, defaults=found)[0]


def _run(context: ClusterContext, before: Registration | None) -> dict[str, Any]:
    cluster, connection, options = context.cluster, context.connection, context.options
    if context.agent and not context.agent.settings:
        detail = "its agent has not reported yet, so nothing is checked"
        return {"state": State.WAITING, "detail": detail, "release": None, "warnings": []}
    with Api(connection) as api:
        found = _survey(context, api)
        installation, roles = installation_id(), context.deployment.roles
        if current_installation().key != installation:
            # The chart's id. A later rendering that cannot see the cluster gives none, and must get the same.
            Installation.objects.update(key=installation)
        lapses.note(cluster, found, before)
        token = token_to_register(cluster, options)
        registrant = Registrant(installation, options, ca_bundle(context), roles=roles, token=token)
        if _agent_is_uninstalled(context, api):
            remove(api, installation)
            detail = f"its agent's Service {options.service} is gone, so nothing is checked"
            return {"state": State.WAITING, "detail": detail, "release": None, "warnings": []}
        if _awaits_first_replica(context, registrant.installation):
            detail = "no replica of the webhook has started yet, so nothing is checked"
            return {"state": State.WAITING, "detail": detail, "release": None, "warnings": []}
        release, mark, detail = _choose(cluster, options, before)
        done = reconcile(api, release, registrant, mark)
        note_registered(cluster, token)
        if done.held:
            lapses.note_hold(cluster, before)
            detail = "the cluster was unregistered, so nothing is checked; `gatehouse register` ends that"
            return {"state": State.HELD, "detail": detail, "release": None, "warnings": []}
        lapses.note_repair(cluster, found)
        if done.written:
            remove_predecessors(api, registrant)
    trouble = context.agent.trouble if context.agent else ""
    return {
        "state": State.WAITING if detail else State.REGISTERED,
        "detail": detail,
        "release": release.number,
        "warnings": [*map(str, hidden(release, options)), *done.warnings, *filter(None, [trouble])],
        "intact_at": timezone.now(),
        "created_at": None if done.written else found.created_at,
        **({"changed_at": timezone.now()} if done.written else {}),
    }


def _survey(context: ClusterContext, api: Api) -> lapses.Found:
    """The cluster remembers the registered release, so a lost database shows before any relay reports it."""
    found = lapses.inspect(api, installation := installation_id())
    if found.release_mark:
        lost_releases.notice_mark(context.cluster, found.release_mark)
    else:
        lost_releases.notice_folder(context.cluster, context.data)
        lost_releases.notice_standby(context, api)
    return found if installation_id() == installation else lapses.inspect(api, installation_id())


def _choose(cluster: Cluster, options: Options, before: Registration | None) -> tuple[Release, str, str]:
    """The release to register, its mark, and why it is not the newest."""
    release = live_release(cluster)
    if missing := list(lost_releases.pending(cluster)):
        if not all(one.copy for one in missing):
            raise UnsafeRegistration(
                f"it stays as it is, since the database lacks release {missing[0].number}"
            )
        # Replicas may hold any of these, so the hooks cover them all.
        steps = [step for one in missing for step in compile_copy(bytes(one.copy)).steps]
        detail = f"release {missing[0].number} is in force, and the database lacks it"
        return Release(missing[0].number, (*steps, *release.steps)), missing[0].mark, detail
    live = release.number
    if (number := _rolled_out(cluster, live, before)) == live:
        return release, mark_of(live), ""
    # In the shadow, an older release might still enforce, and an open hook passes denials on.
    older = compiled_release(number if not options.shadow or release_holds(number).shadow else 0)
    detail = f"release {live} has not reached every replica yet"
    return Release(number, older.steps, older.exemptions), mark_of(number), detail


def remove_predecessors(api: Api, registrant: Registrant) -> None:
    """Hooks that an earlier database left at our URL would outlast a clean stop, and then refuse requests."""
    if not registrant.options.url:
        return
    start, bundle = registrant.options.url.rstrip("/") + "/", b64encode(registrant.ca_bundle).decode()
    for owner in {
        owner
        for owner, client in registered_hooks(api)
        if client.get("url", "").startswith(start) and client.get("caBundle") == bundle
    } - {registrant.installation}:
        remove(api, owner)


def _agent_is_uninstalled(context: ClusterContext, api: Api) -> bool:
    """`helm uninstall` cannot take a kubeconfig's own rights away, and hooks to nowhere lock a cluster."""
    if not (context.agent and (service := context.options.by_service)) or reported_releases(context.cluster):
        return False
    return api.get(path_of("v1", "services", service.namespace, service.name), Deadline()) is None


def _awaits_first_replica(context: ClusterContext, installation: str) -> bool:
    """The chart's first pods can start minutes after the workers, and closed hooks would refuse meanwhile."""
    if not (context.deployment.webhook_workload or context.agent) or reported_releases(context.cluster):
        return False
    with Api(context.connection) as api:
        owners = {owner for _, _, owner in registered(api)}
        return installation not in owners and held(api).isdisjoint((ALL, installation))


def _rolled_out(cluster: Cluster, live: int, before: Registration | None) -> int:
    """Never older than what is registered: a replica that starts on an old copy must not shrink the rules."""
    floor = (before.release or 0) if before else 0
    end = time.monotonic() + (0 if before and before.state == State.WAITING else PATIENCE_SECONDS)
    while (number := max(in_force(cluster), floor)) < live and time.monotonic() < end:
        time.sleep(0.05)
    return min(number, live)


def ca_bundle(context: ClusterContext) -> bytes:
    if context.agent:
        return checked_bundle(context.agent.ca_bundle.encode(), "the agent's tls/ca.crt")
    return own_bundle(context.connection, context.deployment, context.data)
