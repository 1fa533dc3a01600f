"""Keep a watch on the policies of each cluster that follows them, as clusters come, change and go."""

import threading
from typing import NamedTuple

from django.db import connection

from portal.cluster_policies.watching import Watcher
from portal.clusters.agents.models import Agent
from portal.clusters.context import ClusterContext, context_of, kubeconfig_of
from portal.clusters.models import FIRST_ID, active_clusters
from portal.jobs.schedules import wake
from portal.processes.retry_loop import repeat


class _Running(NamedTuple):
    key: object
    stopped: threading.Event


def watch_policies(context: ClusterContext, stopped: threading.Event, *, lets_go: bool = False) -> None:
    """In a thread. With `lets_go` it keeps no connection to the database, as there may be hundreds."""

    def run() -> None:
        watcher = Watcher(context)

        def step() -> None:
            watcher.step()
            if lets_go:
                connection.close()

        repeat(f"Watching the policies of {context.cluster}", step, 0, stopped)
        watcher.close()

    threading.Thread(target=run, name="policies", daemon=True).start()


class FleetWatchers:
    """For the clusters in --kubeconfig-dir. Call `step` every few seconds."""

    def __init__(self) -> None:
        self._running: dict[int, _Running] = {}
        self._connected: set[int] = set()

    def step(self) -> None:
        clusters = {one.pk: one for one in active_clusters().exclude(pk=FIRST_ID) if kubeconfig_of(one)}
        for pk in clusters.keys() - self._connected:
            wake(clusters[pk])  # its jobs have been off
        self._connected = set(clusters)
        options = Agent.objects.filter(cluster__in=clusters).values_list("cluster", "settings__options")
        wanted = {
            pk: given for pk, given in options if given and (given["cluster_policies"] or given["shadow"])
        }
        for pk in [pk for pk, running in self._running.items() if running.key != wanted.get(pk)]:
            self._running.pop(pk).stopped.set()
        for pk in wanted.keys() - self._running.keys():
            context, stopped = context_of(clusters[pk]), threading.Event()
            watch_policies(context, stopped, lets_go=True)
            self._running[pk] = _Running(wanted[pk], stopped)
