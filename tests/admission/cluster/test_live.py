"""The live cluster, on a real apiserver."""

import json
import threading
from contextlib import closing

import pytest

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster import cache
from admission.cluster.api import BadConnection
from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.cluster.queries import (
    BINDINGS,
    NAMESPACES,
    Access,
    ApiCall,
    Discover,
    Get,
    HttpCall,
    ListObjects,
    Read,
    Roles,
    Write,
)
from devtools.credentials import write_credentials
from devtools.process import wait_until
from tests.support.crds import install_crd
from tests.support.loopback import serving

RBAC = "/apis/rbac.authorization.k8s.io/v1"


class Observed:
    """A live cluster that tells whether an answer cost a call."""

    def __init__(self, cluster):
        self.cluster, self.calls = cluster, 0
        call, thread = cluster.api.call, threading.current_thread()

        def counted(*arguments, **options):
            self.calls += threading.current_thread() is thread
            return call(*arguments, **options)

        cluster.api.call = counted

    def __call__(self, query):
        return self.cluster.answer(query, Deadline(30))

    def is_cached(self, query):
        before = self.calls
        self(query)
        return self.calls == before

    def follow(self, *reads, until):
        self.cluster.follow(frozenset(reads))
        wait_until(lambda: self.is_cached(until), "the cache")


@pytest.fixture
def ask(control_plane):
    with closing(open_cluster(Connection(control_plane.kubeconfig, allowed_hosts=("127.0.0.1",)))) as cluster:
        yield Observed(cluster)


def names(objects):
    return [obj["metadata"]["name"] for obj in objects]


def test_only_what_is_read_is_watched():
    maps = Read("v1", "configmaps", cached=True)
    reads = {
        maps,
        Read("v1", kind="ConfigMap", namespace="shop", cached=True),
        Read("v1", "services", namespace="shop", cached=True),
        Read("v1", "pods", verb="list"),
        Read("v1", kind="Secret", cached=True),
        Read("*", "*", cached=True),
    }
    assert cache.watched(frozenset(reads)) == {
        Read("v1", "configmaps", "", ""),
        Read("v1", "services", "", "shop"),
    }


def test_a_cache_follows_changes_and_a_miss_is_read_live(ask, control_plane, create, space):
    path, get = f"/api/v1/namespaces/{space}/configmaps", Get("v1", "configmaps", space, "a")
    create(path, "a", data={"k": "1"})
    live = ask(get)
    ask.follow(Read("v1", "configmaps", namespace=space, cached=True), until=get)
    assert ask(get) == live
    assert not ask.is_cached(Get("v1", "configmaps", space, "missing"))
    assert not ask.is_cached(ListObjects("v1", "configmaps"))
    control_plane.request("PATCH", f"{path}/a", {"data": {"k": "2"}})
    wait_until(lambda: ask(get)["data"] == {"k": "2"}, "the change")
    assert ask.is_cached(get)
    control_plane.request("DELETE", f"{path}/a")
    wait_until(lambda: ask(get) is None, "the deletion")
    ask.cluster.follow(frozenset())
    assert not ask.is_cached(ListObjects("v1", "configmaps", space))


def test_a_cache_past_its_maximum_age_is_not_used(ask, monkeypatch):
    default = Get("v1", "namespaces", "", "default")
    ask.follow(NAMESPACES, until=default)
    monkeypatch.setattr(cache, "MAX_AGE_SECONDS", 0)
    assert not ask.is_cached(default)


def test_a_quiet_cache_stays_fresh(ask, monkeypatch, space):
    monkeypatch.setattr(cache, "WATCH_SECONDS", 1)
    ask.follow(
        Read("v1", "services", namespace=space, cached=True), until=ListObjects("v1", "services", space)
    )
    [watched] = ask.cluster._caches.values()
    first = watched._heard_at
    wait_until(lambda: watched._heard_at > first + 0.5, "a second watch to end in order")


def test_selectors_give_from_the_cache_what_the_apiserver_gives(ask, create, space):
    for name, labels in {"a": {"tier": "web", "n": "3"}, "a-b": {"tier": "db"}, "c": {}}.items():
        create(f"/api/v1/namespaces/{space}/configmaps", name, metadata={"labels": labels})
    selectors = ["", "tier=web", "tier!=web", "tier in (web, db),!n", "tier notin (db)", "tier", "n>2"]
    queries = [ListObjects("v1", "configmaps", space, selector) for selector in selectors]
    live = [ask(query) for query in queries]
    ask.follow(Read("v1", kind="ConfigMap", cached=True), until=queries[0])
    assert [ask(query) for query in queries] == live
    assert [ask.is_cached(query) for query in queries] == [True] * 6 + [False]
    assert (names(live[2]), live[1][0]["kind"]) == (["a-b", "c"], "ConfigMap")


def test_a_crd_may_arrive_later(ask, control_plane, create, space):
    version = f"{space}.example/v1"
    ask.cluster.follow(frozenset({Read(version, kind="Goose", cached=True)}))
    assert ask(Discover(version, "Goose")) is None
    with pytest.raises(LookupFailed, match="answered 404"):
        ask(Get(version, "geese", space, "a"))
    install_crd(control_plane, f"{space}.example", "Goose", "geese")
    found = wait_until(lambda: ask(Discover(version, "Goose")), "discovery")
    assert found == {"resource": "geese", "namespaced": True}
    create(f"/apis/{version}/namespaces/{space}/geese", "a", apiVersion=version, kind="Goose")
    wait_until(lambda: ask.is_cached(Get(version, "geese", space, "a")), "the cache")


def test_roles_and_access(ask, create, space):
    def bind(path, name, kind, role, /, **subject):
        create(path, name, roleRef={"kind": kind, "name": role}, subjects=[subject])

    local, account = f"{RBAC}/namespaces/{space}/rolebindings", f"system:serviceaccount:{space}:ci"
    ask.follow(*BINDINGS, until=Roles(account, ()))
    bind(local, "a", "Role", "deployer", kind="ServiceAccount", name="ci")
    bind(local, "b", "ClusterRole", "admin", kind="User", name="someone-else")
    bind(local, "c", "ClusterRole", "cluster-admin", kind="Group", name=space)
    bind(f"{RBAC}/clusterrolebindings", space, "ClusterRole", "auditor", kind="User", name=account)
    expected = {"roles": [f"{space}:deployer"], "clusterRoles": ["auditor", "cluster-admin"]}
    wait_until(lambda: ask(Roles(account, (space,))) == expected, "the bindings")

    def may(namespace):
        attributes = {"namespace": namespace, "verb": "get", "resource": "pods"}
        return ask(Access(json.dumps({"groups": [space], "resourceAttributes": attributes})))["allowed"]

    wait_until(lambda: may(space), "the authorizer")
    assert not may("default")


def test_a_name_stays_one_segment(ask, create, space):
    create(f"/api/v1/namespaces/{space}/secrets", "key")
    for name in ("../secrets/key", "..%2Fsecrets%2Fkey", "..", "", "a?watch=true", "a#b"):
        assert ask(Get("v1", "configmaps", space, name)) is None
    assert ask(Get("v1", "configmaps", f"{space}/secrets/key/..", "a")) is None
    with pytest.raises(LookupFailed, match="cannot be the name"):
        ask(ListObjects("v1", f"namespaces/{space}/secrets"))


def test_api_calls(ask, create, space):
    path = f"/api/v1/namespaces/{space}/configmaps"
    create(path, "a", metadata={"labels": {"tier": "web"}})
    create(path, "b")
    assert names(ask(ApiCall(f"{path}?labelSelector=tier in (web)"))["items"]) == ["a"]
    assert ask(ApiCall(f"{path}/missing")) is None
    review = {"spec": {"user": "nobody", "resourceAttributes": {"verb": "get", "resource": "pods"}}}
    call = ApiCall("/apis/authorization.k8s.io/v1/subjectaccessreviews", "POST", json.dumps(review))
    assert ask(call)["status"]["allowed"] is False
    ask(ApiCall(f"{path}?dryRun=", "POST", '{"metadata": {"name": "c"}}'))
    assert names(ask(ApiCall(path))["items"]) == ["a", "b"]


REFUSED_CALLS = {
    "dots": (ApiCall("/api/v1/namespaces/default/configmaps/../secrets"), "no dot segment"),
    "escaped dots": (ApiCall("/api/v1/namespaces/default/configmaps/%2e%2e/secrets"), "no dot segment"),
    "a host": (ApiCall("//other.invalid/api"), "no host"),
    "a proxy": (ApiCall("/api/v1/namespaces/default/services/none/proxy/x"), "proxy subresource"),
    "a node's proxy": (ApiCall("/api/v1/nodes/none/proxy"), "proxy subresource"),
    "a deletion": (ApiCall("/api/v1/namespaces/none", "DELETE"), "a GET or a POST"),
    "no JSON": (ApiCall("/healthz"), "not JSON"),
}


@pytest.mark.parametrize("call, cause", REFUSED_CALLS.values(), ids=list(REFUSED_CALLS))
def test_refused_api_calls(ask, call, cause):
    with pytest.raises(LookupFailed, match=cause):
        ask(call)


def test_a_call_that_never_ends_meets_its_deadline(ask, space):
    endless = ApiCall(f"/api/v1/namespaces/{space}/pods?watch=true&resourceVersion=0")
    with pytest.raises(LookupFailed, match=r"time limit of 0\.3 s"):
        ask.cluster.answer(endless, Deadline(0.3))
    assert ask(Get("v1", "namespaces", "", space))["kind"] == "Namespace"


def test_writes_compare_and_swap(ask, control_plane, space):
    def write(value, **metadata):
        body = {"metadata": {"name": "a", **metadata}, "data": {"k": value}}
        answer = ask(Write("v1", "configmaps", space, "a", json.dumps(body)))
        return answer["written"], answer["object"] and answer["object"]["data"]["k"]

    assert [write("1"), write("2")] == [(True, "1"), (False, "1")]
    version = ask(Get("v1", "configmaps", space, "a"))["metadata"]["resourceVersion"]
    assert [write(value, resourceVersion=version) for value in "34"] == [(True, "3"), (False, "3")]
    control_plane.request("DELETE", f"/api/v1/namespaces/{space}/configmaps/a")
    assert write("5", resourceVersion=version) == (False, None)
    with pytest.raises(LookupFailed, match="answered 422"):
        write("6", labels={"no good": ""})


def test_a_forbidden_read_is_an_error_even_if_it_is_watched(control_plane):
    with closing(open_cluster(Connection(control_plane.dev_kubeconfig))) as cluster:
        cluster.follow(frozenset({NAMESPACES}))
        for query in (Get("v1", "namespaces", "", "default"), ListObjects("v1", "namespaces")):
            with pytest.raises(LookupFailed, match=r"answered 403: namespaces.* is forbidden"):
                cluster.answer(query, Deadline())


def test_our_credentials_stay_with_the_apiserver(ask, tmp_path):
    with serving(lambda call: call.reply()) as service:
        ask(HttpCall(service.url))
        with serving(lambda call: call.reply(307, Location=service.url)) as redirecting:
            write_credentials(tmp_path, redirecting.url)
            cluster = open_cluster(Connection(tmp_path / "admin.kubeconfig"))
            with closing(cluster), pytest.raises(LookupFailed, match="answered 307"):
                cluster.answer(ApiCall("/version"), Deadline())
    assert [headers["Authorization"] for _, _, headers, _, _ in service.calls] == [None]


def test_a_broken_watch_makes_its_cache_silent(tmp_path):
    broken = threading.Event()

    def apiserver(call):
        if "watch=" in call.path:
            broken.wait()
        listed = {"kind": "NamespaceList", "items": [{"metadata": {"name": "a"}}]}
        call.reply(*((503, b"{}") if broken.is_set() else (200, json.dumps(listed).encode())))

    def fails():
        try:
            ask(Get("v1", "namespaces", "", "a"))
        except LookupFailed:
            return True

    with serving(apiserver) as server:
        write_credentials(tmp_path, server.url)
        with closing(open_cluster(Connection(tmp_path / "admin.kubeconfig"))) as cluster:
            ask = Observed(cluster)
            ask.follow(NAMESPACES, until=Get("v1", "namespaces", "", "a"))
            broken.set()
            wait_until(fails, "the cache to stop answering")


def test_the_ambient_context_is_never_used(control_plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    with pytest.raises(LookupFailed, match="there is no cluster"):
        open_cluster(Connection()).answer(ListObjects("v1", "namespaces"), Deadline())


@pytest.mark.parametrize("text", ["", "users: [{token: private", "- private", "apiVersion: v1"])
def test_a_bad_kubeconfig_is_named_and_not_quoted(tmp_path, text):
    (tmp_path / "config").write_text(text)
    with pytest.raises(BadConnection, match=r"the kubeconfig .*config cannot be used") as caught:
        open_cluster(Connection(tmp_path / "config"))
    assert "private" not in str(caught.value)
