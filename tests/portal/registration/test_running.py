"""A real server and worker, behind a real apiserver."""

from admission.kube.review import Phase
from admission.registration import names
from admission.registration.removal import registered
from devtools.gatehouse import Gatehouse
from devtools.process import wait_until

POLICY = """
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: frozen}
spec:
  rules:
    - name: check
      match: {any: [{resources: {kinds: [ServiceAccount]}}]}
      context: [{name: state, configMap: {name: state, namespace: default}}]
      validate:
        failureAction: Enforce
        message: the cluster is frozen
        deny: {conditions: {any: [{key: "{{ state.data.frozen }}", operator: Equals, value: "yes"}]}}
"""


def test_repair_and_the_emergency_exit(plane, api):
    def verdict():
        path = "/api/v1/namespaces/default/serviceaccounts?dryRun=All"
        return plane.request("POST", path, {"metadata": {"name": "a"}}).body.get("message", "admitted")

    def wait_for(text):
        wait_until(lambda: text in verdict(), f"the verdict {text!r}")

    maps = "/api/v1/namespaces/default/configmaps"
    plane.request("POST", maps, {"metadata": {"name": "state"}, "data": {"frozen": "no"}})
    with Gatehouse(cluster=plane, warm=True) as server:
        server.publish(POLICY)
        assert verdict() == "admitted"
        plane.request("PATCH", f"{maps}/state", {"data": {"frozen": "yes"}})
        wait_for("the cluster is frozen")

        server.run("unregister")
        wait_for("admitted")
        server.restart()
        assert "Unregistered" in server.portal.get("/admin/registration/registration/").text
        assert registered(api) == []
        server.run("register", f"--webhook-url={server.url}")
        wait_for("the cluster is frozen")

        path = names.path(Phase.VALIDATE, registered(api)[0][1])
        assert plane.request("DELETE", path).status == 200
        wait_until(lambda: plane.request("GET", path).status == 200, "the repair", timeout=30)
        wait_for("the cluster is frozen")
