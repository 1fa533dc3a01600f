"""`gatehouse agent` with no cluster of its own, which the workers register through --kubeconfig-dir."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from admission.registration.removal import registered
from devtools.environment import clean_environment
from devtools.fleet import Fleet
from devtools.process import free_port, wait_until
from devtools.warm import run_warm
from tests.admission.registration.fixtures import api, plane  # noqa: F401
from tests.support.engine import chain

INGRESSES = "/apis/networking.k8s.io/v1/namespaces/default/ingresses?dryRun=All"
INGRESS = {"metadata": {"name": "a"}, "spec": {"defaultBackend": {"resource": {"kind": "A", "name": "a"}}}}


def test_workers_register_it_store_its_decisions_and_remove_its_hooks(plane, api):  # noqa: F811
    with Fleet("--workers=1", "--job-workers=1", warm=True) as fleet:
        fleet.hub.publish(chain({"plugin": "DenyIngresses"}))
        agent = fleet.add("prod")
        shutil.copy(plane.kubeconfig, fleet.kubeconfigs / "prod.yaml")
        wait_until(lambda: "denied the request" in str(plane.request("POST", INGRESSES, INGRESS).body))
        query = "SELECT DISTINCT c.name, allowed FROM log_decision JOIN clusters_cluster c ON c.id=cluster_id"
        with closing(sqlite3.connect(fleet.hub.data / "gatehouse.sqlite3")) as database:
            assert wait_until(lambda: database.execute(query).fetchall(), "the decision") == [("prod", 0)]
        assert not agent.data.joinpath("gatehouse.sqlite3").exists()
        fleet.hub.run("clusters", "remove", "prod")
        wait_until(lambda: not registered(api), "the hooks to go")


MISTAKES = {
    "plain HTTP": (["--server=http://gate.example.com", "--token=a"], "plain HTTP would show the token"),
    "no token": (["--server=http://127.0.0.1:1"], "gatehouse clusters add"),
    "no CA": (["--server=https://127.0.0.1:1", "--token=a", f"--server-ca={__file__}"], "no certificate"),
}


@pytest.mark.parametrize("flags, message", MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_stops_the_start(tmp_path, flags, message):
    result = run_warm(
        ["agent", f"--webhook-port={free_port()}", *flags], env=clean_environment(), cwd=tmp_path
    )
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
