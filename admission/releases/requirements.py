"""What a release is known to need and not to have, so that nobody finds out from a refused pod."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

from admission.base.errors import LookupFailed, describe
from admission.base.limits import Deadline
from admission.base.wildcard import has_wildcard
from admission.cluster.api import Api, ApiError, path_of
from admission.cluster.connection import SOME_NAMESPACE, Connection
from admission.cluster.discovery import Discovery, discover
from admission.cluster.hosts import PUBLIC_REGISTRIES, REGISTRY_MARK, AllowedHosts, split_host
from admission.cluster.live import AUTHORIZATION
from admission.cluster.queries import NAMESPACES, Read
from admission.engine.generation.deferred import behaviour_of
from admission.engine.release import Release
from admission.engine.step import Step
from admission.engine.subresources.lookups import BOUND_PODS, may_look_up, parent_reads
from admission.engine.subresources.updates import CRDS, Scaling
from admission.kube.kinds import ApiResource, by_resource
from admission.kube.service_accounts import account_groups, account_username
from admission.rule import Mode, Rule
from admission.values import JsonObject

CHECK_SECONDS = 20.0


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str
    namespace: str
    """Empty for all namespaces, and for a resource that has none."""
    name: str = ""
    account: str = ""
    """NAMESPACE/NAME of a service account, or empty for the one that asks."""

    def __str__(self) -> str:
        what = f"{self.resource}.{self.group}".removesuffix(".") + (f"/{self.name}" if self.name else "")
        return f"{self.verb} {what}" + (f" in {self.namespace}" if self.namespace else "")


@dataclass(frozen=True, slots=True)
class Lack:
    step: Step
    hosts: tuple[str, ...] = ()
    permissions: tuple[Permission, ...] = ()
    no_cluster: bool = False
    """The step reads the cluster, and there is none to ask: its permissions are not known."""
    unchecked: str = ""
    """Why the cluster could not be asked for the permissions."""
    blocks: bool = False
    """Whether an enforcing rule is known to lack a host or a permission."""
    overlaps: tuple[tuple[str, str], ...] = ()
    """The cause and the fix for each webhook that the apiserver calls too, or that is Gatehouse itself."""
    secrets: tuple[str, ...] = ()
    """Not allowed to this process. A server may allow more than a command is told, so they block nothing."""
    unserved: tuple[str, ...] = ()
    """APIs that the step uses and the cluster lacks. They block nothing, since a CRD may come later."""

    def messages(self) -> list[str]:
        found = [(f"it calls {_named(host)}, which is not allowed", _allow(host)) for host in self.hosts]
        found += [(f"it uses the Secret {s}", f"the server needs --allow-secret {s}") for s in self.secrets]
        found += self.overlaps
        found += [
            (f"it uses {api}, which the cluster does not serve", "install that API, or do without it")
            for api in self.unserved
        ]
        found += [
            (f"{p.account or 'Gatehouse'} may not {p}", "grant that to its account") for p in self.permissions
        ]
        if self.no_cluster:
            found.append(("it reads the cluster, and there is none", "give --kubeconfig or --in-cluster"))
        if self.unchecked:
            found.append((f"its permissions were not checked: {self.unchecked}", ""))
        return [describe(self.step.name, cause, fix) for cause, fix in found]


class OverlapFinder(Protocol):
    """Compares webhook steps with what is registered: `registration.webhook_overlaps.Overlaps`."""

    def among(self, rules: list[Rule]) -> Iterable[tuple[str, str]]: ...


NewOverlapFinder = Callable[[Callable[[], Api] | None, Deadline], OverlapFinder]


def lacking(release: Release, connection: Connection, overlaps: NewOverlapFinder | None = None) -> list[Lack]:
    """For each step that lacks something. Without the chart, permissions are the connection's own."""
    rules: dict[Step, list[Rule]] = {}
    for step, rule in (*release.active_rules(), *release.deleting.active_rules()):
        rules.setdefault(step, []).append(rule)
    with ExitStack() as stack:
        checker = _Checker(release, connection, stack, overlaps)
        lacks = [checker.check(step, own) for step, own in rules.items()]
    return [lack for lack in lacks if lack.messages()]


class _Checker:
    """Asks each question once, and opens the cluster only if there is one to ask."""

    def __init__(
        self, release: Release, connection: Connection, stack: ExitStack, overlaps: NewOverlapFinder | None
    ) -> None:
        self._release = release
        self._connection = connection
        self._stack = stack
        self._hosts = AllowedHosts(connection.allowed_hosts)
        self._registries = AllowedHosts((*PUBLIC_REGISTRIES, *connection.allowed_hosts))
        self._own = connection.own
        self._deadline = Deadline(CHECK_SECONDS)
        self._granted: dict[Permission, bool] = {}
        self._definitions: dict[str, JsonObject | None] = {}
        open_api = (lambda: self._api) if connection.has_cluster else None
        self._overlaps = overlaps(open_api, self._deadline) if overlaps else None

    def check(self, step: Step, rules: list[Rule]) -> Lack:
        hosts: set[str] = set()
        permissions: set[Permission] = set()
        unserved: set[Read] = set()
        used = {self._connection.place_secret(secret) for rule in rules for secret in rule.secrets}
        secrets = {secret for secret in used if not self._connection.allows_secret(secret)}
        overlaps = tuple(self._overlaps.among(rules)) if self._overlaps else ()
        lack = Lack(step, overlaps=overlaps, secrets=tuple(sorted(secrets)))
        for rule in rules:
            reads = rule.reads
            barred, denied, rare = {host for host in rule.hosts if not self._may_call(host)}, set(), set()
            if self._connection.has_cluster:
                try:
                    parents = self._parent_reads(rule, step)
                    denied = self._denied(rule, step, reads | (parents - {BOUND_PODS}))
                    # Without this right only a binding that sets what the rule reads fails, and few do.
                    rare = self._denied(rule, step, parents & {BOUND_PODS})
                    unserved.update(filter(self._lacks, reads))
                except LookupFailed as error:
                    lack = replace(lack, unchecked=str(error))
            # A guard that linking added asks the cluster only when somebody sets its label.
            elif reads - {NAMESPACES} and (step.policy or step.chain):
                lack = replace(lack, no_cluster=True)
            if (barred or denied) and Mode.ENFORCE in step.modes(rule):
                lack = replace(lack, blocks=True)
            hosts |= {host.removeprefix(REGISTRY_MARK) for host in barred}
            permissions |= denied | rare
        apis = {f"{read.resource or read.kind} of {read.api_version}" for read in unserved}
        lack = replace(lack, unserved=tuple(sorted(apis)))
        return replace(lack, hosts=tuple(sorted(hosts)), permissions=tuple(sorted(permissions)))

    def _lacks(self, read: Read) -> bool:
        if _is_vague(read) or read.api_version.rpartition("/")[0] in self._discovery.unknown_groups:
            return False
        return not self._served(read)

    def _served(self, read: Read) -> ApiResource | None:
        if not read.resource:
            return self._discovery.find(read.api_version, read.kind)
        wanted = read.api_version, read.resource.partition("/")[0]
        return next((r for r in self._discovery.resources if (r.api_version, r.resource) == wanted), None)

    def _may_call(self, text: str) -> bool:
        is_registry = text.startswith(REGISTRY_MARK)
        host, port = split_host(text.removeprefix(REGISTRY_MARK))
        if has_wildcard(host):
            return is_registry or bool(self._connection.allowed_hosts)
        allowed = self._registries if is_registry else self._hosts
        return allowed.allows(host, int(port) if port.isdecimal() else None)

    def _denied(self, rule: Rule, step: Step, reads: Iterable[Read]) -> set[Permission]:
        return {one for one in self._permissions(rule, step, reads) if not self._may(one)}

    def _permissions(self, rule: Rule, step: Step, reads: Iterable[Read]) -> Iterator[Permission]:
        """Any read may also fall to a worker, in an audit or a scan. A write falls to one of the two."""
        webhook, worker = self._own.webhook_account, self._own.worker_account
        for read in reads:
            # What is written before the reply is named by its resource, never by a kind.
            writer = worker if behaviour_of(rule) or read.kind else webhook
            accounts = {webhook, worker} if read.verb in ("get", "list", "watch") else {writer}
            accounts = {worker} if rule.deleting else accounts
            yield from (p._replace(account=one) for p in self._needed(read, step) for one in accounts)
        for secret in map(self._connection.place_secret, rule.secrets):
            namespace, _, name = secret.partition("/")
            accounts = (
                set() if namespace == SOME_NAMESPACE else {worker} if rule.deleting else {webhook, worker}
            )
            yield from (Permission("get", "", "secrets", namespace, name, one) for one in accounts)

    def _parent_reads(self, rule: Rule, step: Step) -> set[Read]:
        paths = self._release.paths_of(step, rule)
        if not may_look_up(rule, paths):
            return set()
        return set(parent_reads(rule, paths, self._discovery.resources, self._scaling))

    def _scaling(self, custom: ApiResource) -> Scaling:
        name = f"{custom.resource}.{custom.group}"
        if name not in self._definitions:
            try:
                self._definitions[name] = self._api.call("GET", path_of(*CRDS, "", name), self._deadline)
            except ApiError:
                self._definitions[name] = None  # a missing right is reported as one
        return Scaling.of(self._definitions[name], custom.version)

    def _needed(self, read: Read, step: Step) -> Iterator[Permission]:
        """Only what the read cannot do without. A cache that may not watch falls back on live reads."""
        if _is_vague(read):
            return
        group = read.api_version.rpartition("/")[0]
        if read.resource:
            known = by_resource(group, read.resource)
        elif not (known := self._served(read)):
            return
        namespace = step.namespace if has_wildcard(read.namespace) else read.namespace
        resource = known.resource if known else read.resource
        yield Permission(read.verb, group, resource, "" if known and not known.namespaced else namespace)

    def _may(self, permission: Permission) -> bool:
        if permission not in self._granted:
            resource, _, subresource = permission.resource.partition("/")
            attributes = permission._asdict() | {"resource": resource, "subresource": subresource}
            subject = _subject(attributes.pop("account"))
            path = path_of(AUTHORIZATION, "subjectaccessreviews" if subject else "selfsubjectaccessreviews")
            review = {"spec": {"resourceAttributes": attributes, **subject}}
            reply = self._api.call("POST", path, self._deadline, review)
            self._granted[permission] = reply["status"]["allowed"]
        return self._granted[permission]

    @cached_property
    def _api(self) -> Api:
        return self._stack.enter_context(Api(self._connection))

    @cached_property
    def _discovery(self) -> Discovery:
        return discover(self._api, self._deadline)


def _is_vague(read: Read) -> bool:
    return has_wildcard(read.api_version + (read.resource or read.kind))


def _subject(account: str) -> JsonObject:
    if not account:
        return {}
    namespace, _, name = account.partition("/")
    groups = ["system:authenticated", *account_groups(namespace)]
    return {"user": account_username(namespace, name), "groups": groups}


def _allow(host: str) -> str:
    return "allow its hosts with --allow-host" if has_wildcard(host) else f"give --allow-host {host}"


def _named(host: str) -> str:
    return "a host that is only known per request" if host == "*" else host
