"""Three clusters under one portal, from the chart, through two roll-outs and an outage.

The portal runs in "default". The workers reach "canary" by a kubeconfig, and have none for "edge".
"""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import psycopg
import pytest

from devtools.process import wait_until
from tests.deploy.fleet import AgentSite, Ingress
from tests.deploy.node import CORE
from tests.deploy.site import CONFIGURATIONS, PATIENCE, Site
from tests.deploy.traffic import Traffic, new_pod
from tests.support.engine import chain

BASELINE = chain({"plugin": "PodSecurity", "config": {"defaults": {"enforce": "baseline"}}})
LATEST_ROLLOUT = "SELECT state FROM store_rollout ORDER BY id DESC LIMIT 1"
PODS = "/api/v1/namespaces/default/pods"


def refusing(team):
    rule = {
        "name": "team",
        "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "validate": {"failureAction": "Enforce", "pattern": {"metadata": {"labels": {"team": f"!{team}"}}}},
    }
    head = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": f"no-{team}"}}
    return head | {"spec": {"rules": [rule]}}


def refuses(site, **fields):
    reply = site.plane.request("POST", f"{PODS}?dryRun=All", new_pod("trial", **fields))
    return "denied the request" in str(reply.body)


def at_once(act, *subjects):
    with ThreadPoolExecutor(len(subjects)) as pool:
        return list(pool.map(act, subjects))


class Fleet:
    def __init__(self, planes, folder, stack):
        self.hub = Site(planes[0], folder / "default", stack)
        self.canary = AgentSite(planes[1], folder / "canary", stack)
        self.edge = AgentSite(planes[2], folder / "edge", stack)
        self.sites = {"canary": self.canary, "default": self.hub, "edge": self.edge}
        self.traffic = {name: Traffic(site.plane, writers=1) for name, site in self.sites.items()}

    def start(self):
        hub, ingress = self.hub, Ingress(self.hub)
        hub.values |= {
            "portal": {"url": ingress.url},
            "fleet": {"kubeconfigSecret": "kubeconfigs"},
            "worker": {"jobWorkers": 1},
        }
        hub.install()
        hub.portal = hub.node.start("portal").wait_ready()
        ingress.route(hub.portal)
        self.publish(BASELINE)  # while it is one cluster
        at_once(lambda one: self.sites[one[0]].join(hub, ingress, *one), ("canary", 1), ("edge", 3))
        hub.portal.exec("clusters", "set", "default", "--stage=2")
        secret = {"metadata": {"name": "kubeconfigs"}, "data": {"canary.yaml": self.canary.kubeconfig()}}
        hub.node.call("POST", f"{CORE}/secrets", secret)
        hub.scheduler, hub.worker = map(hub.node.start, ("scheduler", "worker"))
        self.everywhere(lambda site: site.add_replica())
        self.everywhere(lambda site: wait_until(partial(refuses, site, privileged=True), **PATIENCE))

    def everywhere(self, act):
        return at_once(act, *self.sites.values())

    def publish(self, document):
        self.hub.portal.exec("import", "--publish", "-", input=json.dumps(document))

    def query(self, text):
        with psycopg.connect(self.hub.database) as connection:
            return connection.execute(text).fetchall()

    def wait_for_rollout(self, state):
        wait_until(
            lambda: self.query(LATEST_ROLLOUT) == [(state,)], f"a roll-out that is {state}", **PATIENCE
        )

    def by_cluster(self, table, columns, condition):
        joined = f"{table} t JOIN clusters_cluster c ON c.id = t.cluster_id"
        return self.query(f"SELECT c.name, {columns} FROM {joined} WHERE {condition}")

    def stored(self):
        return Counter(self.by_cluster("log_decision", "t.name", "phase = 'validate' AND t.name ~ '-[0-9]'"))

    @contextmanager
    def under_writes(self):
        with ExitStack() as stack:
            flows = [stack.enter_context(traffic.flowing()) for traffic in self.traffic.values()]
            yield
            for traffic in flows:
                traffic.let_pass(4)


@pytest.fixture
def fleet(unstarted_control_plane, installed, tmp_path):
    for name in ("helm", "nginx", "postgres", "redis-server"):
        installed(name)
    with ExitStack() as stack:
        planes = at_once(
            lambda _: stack.enter_context(unstarted_control_plane("--watch-cache=false")), 1, 2, 3
        )
        yield Fleet(planes, tmp_path, stack)


def roll_out_a_good_change(fleet):
    fleet.publish(refusing("gone"))
    for stage, site in enumerate(fleet.sites.values(), 1):
        wait_until(partial(refuses, site, team="gone"), f"stage {stage}", **PATIENCE)
        if stage < 3:
            assert not refuses(fleet.edge, team="gone")
            fleet.hub.portal.exec("rollout", "promote")
    if fleet.query(LATEST_ROLLOUT) != [("done",)]:  # the last stage soaks too
        fleet.hub.portal.exec("rollout", "promote")


def halt_a_bad_change(fleet):
    """No traffic so far is from that team, so the forecast shows nothing."""
    fleet.publish(refusing("new"))
    late = (new_pod(f"late{number}", team="new") for number in range(10**6))
    wait_until(lambda: fleet.canary.plane.request("POST", PODS, next(late)).status >= 400, **PATIENCE)
    fleet.wait_for_rollout("halted")
    assert fleet.everywhere(partial(refuses, team="new")) == [True, False, False]
    fleet.hub.portal.exec("rollout", "abort")
    wait_until(lambda: not refuses(fleet.canary, team="new"), **PATIENCE)


def delete_the_hooks(site):
    """With no write meanwhile, since nothing can stop a bad pod while its hook is gone."""
    site.node.call("DELETE", CONFIGURATIONS.format("validating"))
    started = time.monotonic()
    wait_until(partial(refuses, site, privileged=True), "the repair", **PATIENCE)
    return round(time.monotonic() - started)


def replace_the_replica(site):
    site.add_replica()  # from the standby release
    site.stop_oldest_replica()


def lose_a_node(site):
    """Its replica has come and gone during the outage, so only the other one has heard of it."""
    doomed = site.node.start("webhook").wait_ready()
    assert site.refuses_privileged_pods(doomed)
    notes = site.replicas[0].root / "data" / "replica-notes"
    wait_until(lambda: any(doomed.name in path.read_text() for path in notes.glob("*.json")), **PATIENCE)
    doomed.kill()
    site.node.call("DELETE", f"{CORE}/pods/{doomed.name}")
    return doomed.name


def outlast_an_outage(fleet):
    hub = fleet.hub
    with fleet.under_writes():
        hub.portal.kill()
        hub.postgres.stop()
        fleet.everywhere(replace_the_replica)
        lost = lose_a_node(fleet.edge)
    print("Seconds to the repair:", fleet.everywhere(delete_the_hooks))
    with fleet.under_writes():
        hub.postgres.start()
        hub.portal.start()
        hub.portal.wait_ready()
    return lost


def check_the_record(fleet, lost):
    made = Counter((name, write.name) for name, one in fleet.traffic.items() for write in one.writes)
    for name, traffic in fleet.traffic.items():
        wrong = [w for w in traffic.writes if w.verdict != ("admitted" if "good" in w.name else "denied")]
        assert (name, wrong) == (name, [])
    wait_until(lambda: made.keys() <= fleet.stored().keys(), "every decision", **PATIENCE)
    assert fleet.stored() == made
    deletions = partial(fleet.by_cluster, "log_gap", "1", "reason = 'hook_deleted'")
    wait_until(lambda: {name for name, _ in deletions()} == fleet.sites.keys(), "the gaps", **PATIENCE)

    def silent():
        rows = fleet.by_cluster("log_gap", "source", "reason = 'silent' AND ongoing")
        return [(name, f"/{lost}/" in source) for name, source in rows]

    wait_until(lambda: silent() == [("edge", True)], "the lost node's gap, and no other", **PATIENCE)
    print(f"{made.total()} writes")


def remove_the_clusters(fleet):
    before = fleet.stored()
    at_once(partial(fleet.hub.portal.exec, "clusters", "remove"), "canary", "edge")
    for site in (fleet.canary, fleet.edge):  # until then, it would put back what the workers remove
        wait_until((site.replicas[0].root / "data" / "removed").exists, "the agent to hear", **PATIENCE)
    wait_until(lambda: fleet.canary.configurations() == fleet.edge.configurations() == [], **PATIENCE)
    assert (fleet.stored(), refuses(fleet.hub, privileged=True)) == (before, True)


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_a_fleet_rolls_out_halts_and_loses_nothing_in_an_outage(fleet):
    fleet.start()
    with fleet.under_writes():
        roll_out_a_good_change(fleet)
        halt_a_bad_change(fleet)
    check_the_record(fleet, outlast_an_outage(fleet))
    remove_the_clusters(fleet)
