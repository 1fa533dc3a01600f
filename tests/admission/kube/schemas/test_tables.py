import pytest

from admission.kube.kinds import BUILT_IN, SERVED, by_kind, by_resource, guess_plural
from admission.kube.schemas import shape_of
from devtools.schemas import FOLDER, render


def test_lookups_give_the_preferred_version():
    assert by_kind("autoscaling", "HorizontalPodAutoscaler").version == "v2"
    assert by_resource("", "pods").subresources["exec"] == "PodExecOptions"
    assert by_kind("extensions", "Ingress").api_version == "extensions/v1beta1"
    assert not by_resource("", "nodes").namespaced
    assert by_kind("example.com", "Pod") is None


def test_no_version_is_listed_twice():
    assert len({(entry.api_version, entry.kind) for entry in BUILT_IN}) == len(BUILT_IN)


PLURALS = {
    "Gateway": "gateways",
    "Mesh": "meshes",
    "Proxy": "proxies",
    "SecurityContextConstraints": "securitycontextconstraints",
}


@pytest.mark.parametrize("kind, plural", PLURALS.items())
def test_guessed_plural(kind, plural):
    assert guess_plural(kind) == plural


def test_the_guess_is_right_for_every_built_in_kind():
    assert [entry.kind for entry in SERVED if guess_plural(entry.kind) != entry.resource] == []


@pytest.mark.parametrize("api_version", ["batch/v1", "batch/v1beta1"])
def test_merge_keys_are_found_at_depth(api_version):
    shape = shape_of({"apiVersion": api_version, "kind": "CronJob"})
    for key in ("spec", "jobTemplate", "spec", "template", "spec", "containers", "ports"):
        shape = shape.below(key)
    assert (shape.patch_key, shape.keys) == ("containerPort", {"containerPort": 0, "protocol": "TCP"})


def test_the_tables_are_what_the_apiserver_gives(new_control_plane):
    plane = new_control_plane("--runtime-config=api/all=true", "--feature-gates=AllAlpha=true,AllBeta=true")
    generated = render(lambda path: plane.request("GET", path).body)
    assert generated == {name: (FOLDER / name).read_text(encoding="utf-8") for name in generated}
