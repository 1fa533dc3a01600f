"""One kube-apiserver that runs its own plugins, and one that leaves them to Gatehouse."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from admission.values import without
from devtools.process import wait_until
from tests.admission.plugins.beside_apiserver.cases import Call, create, uid_of
from tests.admission.plugins.examples import manifest
from tests.admission.plugins.world import namespace
from tests.support.engine import chain

APISERVER_ORDER = """
    AlwaysAdmit NamespaceAutoProvision NamespaceLifecycle NamespaceExists LimitPodHardAntiAffinityTopology
    LimitRanger ServiceAccount NodeRestriction AlwaysPullImages ImagePolicyWebhook PodSecurity PodNodeSelector
    Priority DefaultTolerationSeconds PodTolerationRestriction EventRateLimit ExtendedResourceToleration
    DefaultStorageClass StorageObjectInUseProtection OwnerReferencesPermissionEnforcement
    PersistentVolumeClaimResize AlwaysDeny ResourceQuota
""".split()  # noqa: SIM905

# With no namespace left out, the registration has no selector, for which the apiserver would itself
# refuse requests in a missing namespace.
_EVERY_NAMESPACE = {"GATEHOUSE_INCLUDE_NAMESPACE": "kube-system kube-node-lease"}
_VARYING = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+Z|(?<=kube-api-access-)\w{5}|eyJ[\w.-]+"
)


class Side:
    def __init__(self, plane):
        self.plane = plane
        self._uids = {}

    def send(self, call, home):
        text = json.dumps(call.body).replace('"shop"', f'"{home}"')
        body = json.loads(re.sub(r"<uid of .*?>", lambda found: self._uids[found[0]], text))
        headers = dict(zip(("Impersonate-User", "Impersonate-Group"), call.user or (), strict=False))
        path = re.sub("(?<=/namespaces/)shop", home, call.path)
        reply = self.plane.request(call.method, path, body, headers=headers)
        if reply.status == 201 and (uid := reply.body["metadata"].get("uid")) and not call.subresource:
            self._uids[uid_of(reply.body["kind"], reply.body["metadata"]["name"])] = uid
        return reply

    def send_until_expected(self, call, home):
        """The apiserver's plugins read caches that may lack what was just made. A refusal changes nothing."""
        replies = []

        def settled():
            replies.append(self.send(call, home))
            return replies[-1].status < 400 or replies[-1].status == call.status

        with suppress(TimeoutError):
            wait_until(settled, "the apiserver's caches", timeout=10)
        return replies[-1]


class Pair:
    def __init__(self, tables, folder, new_control_plane, new_gatehouse):
        self._tables = sorted(tables, key=lambda table: APISERVER_ORDER.index(table.plugin))
        self._folder = folder
        self._running = self._company_of(None)
        self._new_control_plane = new_control_plane
        with ThreadPoolExecutor() as pool:
            upstream = pool.submit(self._prepared, *self._flags(self._running))
            self.ours = self._prepared(f"--disable-admission-plugins={_names(self._tables)}")
            env = _EVERY_NAMESPACE | {"GATEHOUSE_ALLOW_HOST": "127.0.0.1"}
            self._gatehouse = new_gatehouse("--workers=1", cluster=self.ours.plane, env=env)
            self._publish()
        self.upstream = upstream.result()

    def switch_to(self, table):
        if (wanted := self._company_of(table)) != self._running:
            self._running = wanted
            self.upstream.plane.flags = self._flags(wanted)
            with ThreadPoolExecutor() as pool:
                restart = pool.submit(self.upstream.plane.restart)
                self._publish()
            restart.result()

    def _prepared(self, *flags):
        side = Side(self._new_control_plane(*flags))
        for call, home in self._preparations():
            reply = side.send_until_expected(call, home)
            assert reply.status == call.status, reply.body
        return side

    def _company_of(self, table):
        return [table] if table and table.alone else [one for one in self._tables if not one.alone]

    def _flags(self, tables):
        entries = [
            {"name": t.plugin, "configuration": t.upstream_config} for t in tables if t.upstream_config
        ]
        file = self._folder / "admission.json"
        head = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration"}
        file.write_text(json.dumps(head | {"plugins": entries}))
        return [
            f"--admission-control-config-file={file}",
            f"--enable-admission-plugins={_names(tables)}",
            f"--disable-admission-plugins={_names(t for t in self._tables if t not in tables)}",
            *(flag for table in tables for flag in table.upstream_flags),
        ]

    def _publish(self):
        self._gatehouse.publish(chain(*({"plugin": t.plugin, "config": t.config} for t in self._running)))

    def _preparations(self):
        for table in self._tables:
            yield from ((_as_call(item), "default") for item in table.given)
            for title, case in table.cases.items():
                account = without(manifest("v1", "ServiceAccount", name="default"), "spec")
                own = (namespace(annotations=case.annotations), account) if case.exists else ()
                yield from ((_as_call(item), home_of(table, title)) for item in (*own, *case.given))


def home_of(table, title):
    return table.cases[title].namespace or f"{table.plugin.lower()}-{list(table.cases).index(title)}"


def comparable(stored):
    """The object without what differs between any two servers: UIDs, times, versions, tokens, random names."""
    metadata = without(stored["metadata"], "resourceVersion", "managedFields")
    return json.loads(_VARYING.sub("*", json.dumps(stored | {"metadata": metadata})))


def _as_call(item):
    return item if isinstance(item, Call) else create(item)


def _names(tables):
    return ",".join(table.plugin for table in tables)
