"""All processes under one supervisor, and the order in which they start and stop."""

import logging
import os
import shlex
from dataclasses import dataclass

import click
from django import db

from admission.cluster.connection import Connection
from admission.datadir import DataDir
from admission.errors import LookupFailed
from admission.registration.options import Options
from admission.registration.removal import withdraw
from portal.processes import workers
from portal.processes.claims import Address
from portal.processes.pages import FIRST_USER, make_first_login, portal_child
from portal.processes.relay import Follower, relay_child
from portal.processes.supervisor import Child, Supervisor
from portal.processes.webhook import Webhook
from portal.store.installation import installation_id

log = logging.getLogger(__name__)


@dataclass
class Everything:
    data: DataDir
    connection: Connection
    registration: Options
    webhook: Webhook
    portal: Address
    consumers: list[Child]
    _installation: str = ""
    """Read at the start, since the database may be away at the stop."""

    def run(self, *, has_database: bool) -> None:
        self.webhook.preload()
        workers.load_tasks()
        pages, relay, scheduler = portal_child(self.portal), relay_child(self.data), workers.scheduler_child()
        with Supervisor() as supervisor:
            password = self._prepare() if has_database else None
            supervisor.start(self.webhook.child, pages, relay)
            supervisor.wait(lambda: supervisor.stopping or self._is_listening())
            # Only now, since they register the webhook, and the apiserver then needs its answers.
            supervisor.start(*self.consumers, scheduler)
            self._greet(password)
            while not supervisor.stopping:
                supervisor.wait(lambda: supervisor.stopping or self.webhook.has_new_certificate())
                if not supervisor.stopping:
                    self.webhook.restart(supervisor)
            supervisor.stop(scheduler)
            withdrawn = self._withdraw()
            self.webhook.drain_and_stop(supervisor)
            supervisor.stop(relay, pages)  # before the workers, who store what the relay hands over
            supervisor.stop(*self.consumers)
            if withdrawn:
                self._withdraw()  # a job that was under way may have registered again

    def _withdraw(self) -> bool:
        """A Service may have other replicas behind it; nothing else would answer at a URL."""
        if not self.connection.has_cluster or self.registration.by_service:
            return False
        try:
            withdraw(self.connection, self._installation or installation_id())
        except (LookupFailed, db.Error) as error:
            log.error("The cluster may still call this webhook; run `gatehouse unregister`: %s", error)
            return False
        return True

    def _prepare(self) -> str | None:
        Follower(self.data).step()
        self._installation = installation_id()
        password = make_first_login()
        workers.announce(self.connection)
        return password

    def _is_listening(self) -> bool:
        return self.webhook.address.is_listening() and self.portal.is_listening()

    def _greet(self, password: str | None) -> None:
        reset = f"gatehouse manage --data-dir {shlex.quote(str(self.data.root))} changepassword {FIRST_USER}"
        rows = {
            "Portal": f"{os.environ['GATEHOUSE_PORTAL_URL'].split()[0].rstrip('/')}/",
            **({"Username": FIRST_USER} if password else {}),
            "Password": password or f"(as before; to set another: {reset})",
            "Webhook": f"https://{self.webhook.address.local}/mutate and /validate",
            "Data": str(self.data.root),
        }
        if not self.connection.has_cluster:
            rows["Cluster"] = "none; give --kubeconfig to register with one"
        lines = (f"  {label + ':':<10}{text}" for label, text in rows.items())
        click.echo("\n".join(("Gatehouse is running. Ctrl-C stops it.", *lines)))
