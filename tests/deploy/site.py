"""The chart, installed by Helm and run on real parts."""

import ssl
from collections import Counter

import httpx
import psycopg

from devtools.postgres import Postgres
from devtools.process import free_port, wait_until
from devtools.redis import Redis
from tests.deploy.chart import NAMESPACE
from tests.deploy.node import CORE, Balancer, Node
from tests.support.reviews import captured

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations"
PATIENCE = {"timeout": 180}


class Installation:
    """The chart in one cluster, with the replicas of its webhook."""

    def __init__(self, plane, folder, stack):
        folder.mkdir(exist_ok=True)
        self.plane, self.node, self.replicas = plane, Node(plane, folder, stack), []
        self.balancer = Balancer(self.node, free_port())
        self.values = {
            "webhook": {"workers": 1, "drainSeconds": 5, "servicePort": self.balancer.port},
            # A busy test machine is not among the faults.
            "registration": {"timeoutSeconds": 30},
        }

    def make_namespace(self):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.node.call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": labels}})

    def install_chart(self, *flags):
        """Gives the names of the jobs that ran."""
        jobs = list(self.node.helm("install", *flags, values=self.values))
        # With no kube-proxy, only such a Service leads to loopback.
        spec = {"type": "ExternalName", "externalName": "127.0.0.1"}
        self.node.call("PATCH", f"{CORE}/services/gatehouse-webhook", {"spec": spec})
        return jobs

    def add_replica(self):
        self.replicas.append(self.node.start("webhook").wait_ready())
        self.balancer.route(self.replicas)
        return self.replicas[-1]

    def stop_oldest_replica(self):
        """The balancer learns of it only from the probe, as late as can be."""
        old = self.replicas.pop(0)
        old.terminate()
        wait_until(lambda: not old.passes("readinessProbe"), "the probe to fail")
        self.balancer.route(self.replicas)
        old.remove()

    def refuses_privileged_pods(self, replica):
        trust = ssl.create_default_context(cadata=self.node.secret("gatehouse-tls")["ca.crt"].decode())
        with httpx.Client(verify=trust, trust_env=False, timeout=60) as client:
            name = {"sni_hostname": f"gatehouse-webhook.{NAMESPACE}.svc"}
            (review := captured("pod-create-privileged"))["request"]["namespace"] = "default"
            reply = client.post(
                f"https://{replica.address}:8443{self.validating_path()}", json=review, extensions=name
            )
        return "privileged" in reply.json()["response"]["status"]["message"]

    def validating_path(self):
        hooks = (hook for found in self.configurations() for hook in found.get("webhooks", ()))
        return next(h["clientConfig"]["service"]["path"] for h in hooks if h["name"].startswith("validate-"))

    def configurations(self):
        kinds = ("mutating", "validating")
        return [
            found for kind in kinds for found in self.node.call("GET", CONFIGURATIONS.format(kind))["items"]
        ]

    def bundles(self):
        return {
            hook["clientConfig"]["caBundle"]
            for found in self.configurations()
            for hook in found.get("webhooks", ())
        }


class Site(Installation):
    """With the portal, the workers, PostgreSQL and Redis."""

    def __init__(self, plane, folder, stack):
        super().__init__(plane, folder, stack)
        self.postgres, self.redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        self.database = self.postgres.create_database()
        self.values |= {"database": {"url": self.database}, "redis": {"url": self.redis.url}}

    def install(self):
        self.make_namespace()
        assert self.install_chart() == ["gatehouse-migrate"]

    def start(self, replicas):
        self.scheduler, self.portal, *self.workers = map(
            self.node.start, ("scheduler", "portal", *["worker"] * replicas)
        )
        self.replicas = [self.node.start("webhook") for _ in range(replicas)]
        for pod in (self.scheduler, self.portal, *self.workers, *self.replicas):
            pod.wait_ready()
        self.balancer.route(self.replicas)

    def publish(self, text, refused):
        standby = self.node.filled_secret("gatehouse-release-0")
        self.portal.exec("import", "--publish", "-", input=text)
        path = "/api/v1/namespaces/default/pods?dryRun=All"
        wait_until(
            lambda: "denied the request" in str(self.plane.request("POST", path, refused).body),
            "the release",
            **PATIENCE,
        )
        wait_until(
            lambda: self.node.secret("gatehouse-release-0") != standby, "the standby release", **PATIENCE
        )

    def stored(self):
        with psycopg.connect(self.database) as connection:
            query = "SELECT name FROM log_decision WHERE phase = 'validate' AND name ~ '^(good|bad)-'"
            return Counter(name for (name,) in connection.execute(query))
