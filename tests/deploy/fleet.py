"""Agents, installed by the Helm command that the portal prints, and the portal's ingress."""

import grp
import json
import os
import pwd
import shlex
from base64 import b64encode

from devtools.process import Process, free_port, is_listening
from devtools.programs import program
from tests.deploy.chart import NAMESPACE
from tests.deploy.node import CORE
from tests.deploy.site import Installation


class Ingress:
    """nginx, which ends TLS for the portal, with the certificate of its cluster's apiserver."""

    def __init__(self, site):
        self._node, self._port = site.node, free_port()
        self.url, self.authority = f"https://127.0.0.1:{self._port}", site.plane.folder / "tls.crt"

    def route(self, portal):
        folder, nginx = self._node.folder, program("nginx")
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        scratch = " ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        (config := folder / "ingress.conf").write_text(f"""
            user {pwd.getpwuid(os.geteuid()).pw_name} {grp.getgrgid(os.getegid()).gr_name};
            daemon off; pid {folder}/ingress.pid; error_log stderr crit; events {{}}
            http {{ access_log off; client_max_body_size 96m; {scratch} server {{
                listen 127.0.0.1:{self._port} ssl; location / {{ proxy_pass http://{portal.address}:8000; }}
                ssl_certificate {self.authority}; ssl_certificate_key {self.authority.with_suffix(".key")};
            }} }}
        """)
        process = Process([nginx, "-e", "stderr", "-c", config], folder / "ingress.log")
        self._node.stack.enter_context(process).wait_ready(lambda: is_listening(self._port))


class AgentSite(Installation):
    def join(self, hub, ingress, name, stage):
        added = json.loads(hub.portal.exec("clusters", "add", name, f"--stage={stage}", "-ojson"))
        words = shlex.split(added["helm"])
        given = [f"--set-string={words[at + 1]}" for at, word in enumerate(words) if word == "--set-string"]
        self.values |= {"image": {}, "database": {}, "redis": {}, "agent": {"caConfigMap": "portal"}}
        self.make_namespace()
        authority = {"metadata": {"name": "portal"}, "data": {"ca.crt": ingress.authority.read_text()}}
        self.node.call("POST", f"{CORE}/configmaps", authority)
        assert self.install_chart(*given) == []

    def kubeconfig(self):
        """For the workers, with the account that the chart has made for them, and by an exec plugin."""
        path = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/gatehouse-worker/token"
        version = "client.authentication.k8s.io/v1"
        status = {"token": self.node.call("POST", path, {"spec": {}})["status"]["token"]}
        credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
        config = json.loads(self.plane.kubeconfig.read_text())
        plugin = {"apiVersion": version, "command": "echo", "args": [credential], "interactiveMode": "Never"}
        config["users"][0]["user"] = {"exec": plugin}
        return b64encode(json.dumps(config).encode()).decode()
