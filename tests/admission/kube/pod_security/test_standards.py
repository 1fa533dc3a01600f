import pytest
import yaml

from admission.kube.pod_security import CHECKS, Container, evaluate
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
    *(
        ("sysctls", "baseline", sysctl(f"tcp_{name}"), 29, False)
        for name in ("fin_timeout", "keepalive_time", "keepalive_intvl", "keepalive_probes")
    ),
    ("sysctls", "baseline", sysctl("tcp_wmem"), 32, False),
    ("sysctls", "baseline", sysctl("tcp_slow_start_after_idle"), 37, False),
    ("allowPrivilegeEscalation", "restricted", {"os": {"name": "windows"}}, 25, False),
    ("seccompProfile_restricted", "restricted", {"os": {"name": "windows"}}, 25, False),
    (
        "seccompProfile_baseline",
        "baseline",
        {"securityContext": {"seccompProfile": {"type": "Unconfined"}}},
        19,
        True,
    ),
    ("runAsUser", "restricted", {"hostUsers": False, "securityContext": {"runAsUser": 0}}, 35, False),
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


@pytest.mark.parametrize(
    "key", ["seccomp.security.alpha.kubernetes.io/pod", "container.seccomp.security.alpha.kubernetes.io/app"]
)
@pytest.mark.parametrize(
    "profile, version, fails",
    [("unconfined", 18, True), ("localhost/a", 18, False), ("unconfined", 19, False)],
)
def test_seccomp_annotations_count_before_v1_19(key, profile, version, fails):
    assert bool(evaluate(pod(annotations={key: profile}), "baseline", version)) == fails


def test_every_breach_is_reported_baseline_first_and_then_by_id():
    spec = {"hostPID": True, **container(securityContext={"privileged": True, "runAsUser": 0})}
    assert [breach.check for breach in evaluate(pod(spec=spec), "restricted")] == [
        "hostNamespaces",
        "privileged",
        "allowPrivilegeEscalation",
        "capabilities_restricted",
        "runAsNonRoot",
        "runAsUser",
        "seccompProfile_restricted",
    ]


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
