"""Gatehouse as in production: each part a process of its own, on PostgreSQL and Redis."""

from contextlib import ExitStack

import httpx
import psycopg

from devtools.environment import clean_environment
from devtools.gatehouse import COMMAND
from devtools.process import Process, free_port, wait_until
from devtools.warm import run_warm
from tests.support.people import PASSWORD


class Site(ExitStack):
    def __init__(self, folder, cluster, database, broker):
        super().__init__()
        self.folder, self.cluster, self.database, self.parts = folder, cluster, database, {}
        portal, webhook = free_port(), free_port()
        self.portal_url, self.password = f"http://127.0.0.1:{portal}", PASSWORD
        self.env = {
            "DATABASE_URL": database,
            "REDIS_URL": broker,
            "GATEHOUSE_DATA_DIR": str(folder / "data"),
            "GATEHOUSE_KUBECONFIG": str(cluster.kubeconfig),
            "GATEHOUSE_WEBHOOK_URL": f"https://127.0.0.1:{webhook}",
            "DJANGO_SUPERUSER_PASSWORD": PASSWORD,
            "PYTHONDONTWRITEBYTECODE": "",
        }
        self.flags = {
            "webhook": (f"--webhook-port={webhook}", "--workers=1", "--drain-seconds=0"),
            "portal": (f"--portal-port={portal}",),
        }

    def start(self, *parts):
        for part in parts:
            command = [*COMMAND, part, *self.flags.get(part, ())]
            self.parts[part] = self.enter_context(Process(command, self.folder / f"{part}.log", env=self.env))

    def start_all(self):
        self.start("webhook", "relay", "portal")
        self.parts["portal"].wait_ready(
            lambda: self.states().get("replicas") == "ok", (httpx.TransportError,)
        )
        self.start("worker")
        self.run("manage", "createsuperuser", "--noinput", "--username=admin", "--email=")

    def run(self, *args, input=""):
        return run_warm(args, env=clean_environment(**self.env), cwd=self.folder, input=input)

    def states(self):
        lines = httpx.get(f"{self.portal_url}/metrics", trust_env=False, timeout=90).text.splitlines()
        true = (
            line.split('"') for line in lines if line.startswith("gatehouse_health{") and line.endswith("1.0")
        )
        return {parts[1]: parts[3] for parts in true}

    def wait_until_well(self):
        wait_until(lambda: set(self.states().values()) == {"ok"}, "every check to be ok")

    def let_a_minute_pass(self, **columns):
        """For what a stopped part last wrote: `table="column ..."`."""
        with psycopg.connect(self.database) as database:
            for table, names in columns.items():
                changes = ", ".join(f"{name} = {name} - interval '1 minute'" for name in names.split())
                database.execute(f"UPDATE {table} SET {changes}")
