import pytest
import yaml

from admission.pod_security import CHECKS, Container, evaluate
from tests.support.engine import pod
from tests.support.shared import shared

FIXTURES = sorted(shared("conformance", "pod-security").glob("*/*/*.yaml"))


def test_all_fixtures_are_found():
    assert len(FIXTURES) == 144


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: "/".join(file.parts[-3:]))
def test_fixture(file):
    level, verdict = file.parts[-3:-1]
    found = {breach.check for breach in evaluate(yaml.safe_load(file.read_text()), level, 34)}
    if verdict == "pass":
        assert not found
    else:
        named = next(check.id for check in CHECKS if check.id.lower() == file.stem.rstrip("0123456789"))
        assert found & {named, *(check.id for check in CHECKS if check.replaces == named)}


def container(**fields):
    return {"containers": [{"name": "app", "image": "nginx", **fields}]}


def sysctl(name):
    return {"securityContext": {"sysctls": [{"name": f"net.ipv4.{name}"}]}}


UNMASKED = {"hostUsers": False, **container(securityContext={"procMount": "Unmasked"})}
CHANGES = [  # check, level, spec, the version that changed, whether it fails from then on
    ("allowPrivilegeEscalation", "restricted", {}, 8, True),
    ("seccompProfile_restricted", "restricted", {}, 19, True),
    ("capabilities_restricted", "restricted", {}, 22, True),
    ("runAsUser", "restricted", {"securityContext": {"runAsUser": 0}}, 23, True),
    ("capabilities_restricted", "restricted", {"os": {"name": "windows"}}, 25, False),
    ("sysctls", "baseline", sysctl("ip_local_reserved_ports"), 27, False),
    ("sysctls", "baseline", sysctl("tcp_fin_timeout"), 29, False),
    (
        "seLinuxOptions",
        "baseline",
        {"securityContext": {"seLinuxOptions": {"type": "container_engine_t"}}},
        31,
        False,
    ),
    ("sysctls", "baseline", sysctl("tcp_rmem"), 32, False),
    (
        "hostProbesAndHostLifecycle",
        "baseline",
        container(startupProbe={"tcpSocket": {"host": "db"}}),
        34,
        True,
    ),
    ("runAsNonRoot", "restricted", {"hostUsers": False}, 35, False),
    ("procMount", "baseline", UNMASKED, 35, False),
    ("procMount_restricted", "restricted", UNMASKED, 35, True),
    ("sysctls", "baseline", sysctl("tcp_notsent_lowat"), 37, False),
]


@pytest.mark.parametrize("check, level, spec, version, fails", CHANGES)
def test_versions(check, level, spec, version, fails):
    found = [check in {b.check for b in evaluate(pod(spec=spec), level, v)} for v in (version - 1, version)]
    assert found == [not fails, fails]


def test_a_breach_says_where_and_what():
    [breach] = evaluate(pod(spec=container(ports=[{"hostPort": 80}])), "baseline")
    assert (breach.control, breach.container, breach.values) == (
        "Host Ports",
        Container("app", "nginx"),
        (80,),
    )
    assert breach.path == ("spec", "containers", 0, "ports", 0, "hostPort")


@pytest.mark.parametrize("junk", [None, 3, "text", [None, [], {}], {"add": [{}], "type": []}])
def test_wrong_types_hide_nothing(junk):
    context = dict.fromkeys(
        ["capabilities", "seccompProfile", "seLinuxOptions", "sysctls", "procMount"], junk
    )
    spec = {"hostPID": True, "volumes": junk, "os": junk, "initContainers": junk, "securityContext": context}
    spec |= container(securityContext=context, ports=junk, lifecycle=junk)
    assert "hostNamespaces" in {b.check for b in evaluate({"metadata": junk, "spec": spec}, "restricted")}
