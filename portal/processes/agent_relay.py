"""The process beside an agent's webhook: releases come in, and decisions go out."""

import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from admission.spool import segments
from admission.spool.shipping import Shipper
from portal.agent.contact import Contact
from portal.agent.keeper import CERTIFICATE_SECONDS, Keeper
from portal.agent.link import Link
from portal.agent.releases import Releases
from portal.clusters.agents.messages import AgentSettings
from portal.config import config
from portal.deployment import handover
from portal.deployment.repair import Site
from portal.deployment.replica_state import Notes
from portal.processes.ports_and_locks import Address
from portal.processes.retry_loop import on_termination
from portal.processes.supervisor import BEHIND_REPLIES, Child
from portal.processes.upkeep import in_thread, start_handover, within

LOOK_SECONDS = 0.2
SHIP_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 8
DRAIN_SECONDS = 8

log = logging.getLogger(__name__)


def agent_relay_child(
    site: Site, open_link: Callable[[], Link], standby_dir: Path | None, inbox: Address | None
) -> Child:
    settings = AgentSettings(
        options=site.options,
        own=site.connection.own,
        roles=site.deployment.roles,
        skip_rules=config.skip_rules,
    )
    run = partial(_run, site, settings, open_link, standby_dir, inbox)
    return Child("relay", run, grace=DRAIN_SECONDS + handover.SECONDS + 2, niceness=BEHIND_REPLIES)


def _run(
    site: Site,
    settings: AgentSettings,
    open_link: Callable[[], Link],
    standby_dir: Path | None,
    inbox: Address | None,
) -> None:
    data, link, stopped = site.data, open_link(), on_termination()
    keeper, notes = Keeper(site), Notes(data)
    keeper.look_around()
    releases = Releases(link, data, standby_dir)
    contact = Contact(link, data, settings, releases=releases, keeper=keeper, notes=notes)
    peers = inbox and start_handover(site, inbox, notes, lambda: contact.is_in_touch, stopped)
    # A thread each, so that an apiserver that hangs holds up no release, and a portal no repair.
    in_thread("Reporting to the portal", contact.step, LOOK_SECONDS, stopped)
    in_thread("Keeping the hooks", keeper.keep_hooks, LOOK_SECONDS, stopped)
    in_thread("Keeping the certificate", keeper.keep_certificate, CERTIFICATE_SECONDS, stopped)
    shipper = Shipper(data.spool, link, time.monotonic, LONGEST_PAUSE_SECONDS)

    def ship() -> None:
        if contact.is_in_touch:
            shipper.step()

    shipping = in_thread("Shipping the spool", ship, SHIP_SECONDS, stopped)

    def say_goodbye() -> None:
        shipping.join()
        if contact.is_in_touch and shipper.drain(DRAIN_SECONDS - 1):
            contact.leave()

    stopped.wait()
    within(DRAIN_SECONDS, say_goodbye)
    if peers:
        peers.leave()
    if segments.names_in(data.spool):
        log.warning("Some decisions stay in %s until an agent next runs on it", data.spool)
