"""An agent's parts and the portal's endpoints in one process, joined by WSGI."""

import os
from functools import partial
from unittest import mock

import httpx

from admission.base.data_folder import DataDir
from admission.cluster.connection import Connection
from admission.registration.options import Options
from admission.releases.disk_copy import copy_in
from admission.webhook.held_releases import Holding
from portal.agent.contact import Contact
from portal.agent.keeper import Keeper
from portal.agent.link import Link
from portal.agent.releases import Releases
from portal.clusters.agents.messages import AgentSettings
from portal.config.deployment import DeploymentSettings
from portal.deployment.repair import Site
from portal.deployment.replica_state import Notes

OPTIONS = Options(service="gate/hook")


def link_to(application, token):
    client = partial(httpx.Client, transport=httpx.WSGITransport(application))
    with mock.patch.object(httpx, "Client", client):
        return Link("http://127.0.0.1", token)


def site_in(folder, options=OPTIONS, connection=None, workload=""):
    (data := DataDir(folder)).run.mkdir(parents=True, exist_ok=True)
    deployment = DeploymentSettings(options.home, "", "", workload, ())
    return Site(connection or Connection(), options, deployment, data)


class Replica:
    """Its webhook is played by `step`, which loads whatever copy there is."""

    def __init__(self, application, token, folder, options=OPTIONS, standby=None):
        site = site_in(folder, options)
        self.data, self.now = site.data, 0.0
        self.link, self.keeper, self.notes = link_to(application, token), Keeper(site), Notes(site.data)
        self.releases = Releases(self.link, self.data, standby)
        parts = {"releases": self.releases, "keeper": self.keeper, "notes": self.notes}
        self.contact = Contact(
            self.link, self.data, AgentSettings(options=options), **parts, clock=lambda: self.now
        )
        self._holding = Holding(self.data)

    def step(self, times=3):
        for _ in range(times):
            self.now += 10
            self.contact.step()
            if copy := copy_in(self.data):
                self._holding.note(copy.number)
        return self

    @property
    def policies(self):
        copy = copy_in(self.data)
        return copy and sorted(document["metadata"]["name"] for document in copy.documents)

    def close(self):
        os.close(self._holding._descriptor)
