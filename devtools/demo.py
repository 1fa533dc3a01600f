"""`make demo`: Gatehouse in front of a throwaway kube-apiserver, with a portal filled by real requests.

`--clusters 3` adds two more apiservers, each with its agent. Other arguments go to `gatehouse serve`.
"""

import argparse
import random
import shlex
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from devtools.controlplane import ControlPlane
from devtools.fleet import Fleet
from devtools.gatehouse import Gatehouse
from devtools.programs import program

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
NAMESPACES = {"shop": 8, "payments": 4, "batch": 3, "sandbox": 2}
"""With each one's share of the traffic."""
FIRST_REQUESTS = 60
TRICKLE_REQUESTS = 900
FURTHER_CLUSTERS = ("eu-1", "us-1")
"""At stages 2 and 3."""

_TRIALS = {
    "Refused": "run root --image=nginx:1.27 --labels=team=shop --privileged",
    "Admitted with a warning": "run stray --image=nginx:1.27",
    "Patched": "run web --image=nginx:1.27 --labels=team=shop -o jsonpath={.metadata.annotations}",
}
_DRAFT = """\
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: no-latest-tag
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  validations:
    - expression: object.spec.containers.all(c, !c.image.endsWith(":latest"))
      message: name a version; what `latest` means can change at any restart
"""


def fill(gatehouse: Gatehouse, plane: ControlPlane, dice: random.Random) -> None:
    """A live chain, its decisions, and a draft whose replay has something to show."""
    gatehouse.publish(EXAMPLES)
    gatehouse.run("import", "-", input=_DRAFT)
    send_first(plane, dice)


def join(fleet: Fleet, name: str, stage: int, dice: random.Random) -> ControlPlane:
    plane = fleet.enter_context(ControlPlane())
    fleet.add(name, stage=stage, labels={"env": "prod"}, cluster=plane)
    fleet.wait_live()
    send_first(plane, dice)
    return plane


def send_first(plane: ControlPlane, dice: random.Random) -> None:
    for name in NAMESPACES:
        plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    for _ in range(FIRST_REQUESTS):
        send_one(plane, dice)


def send_one(plane: ControlPlane, dice: random.Random) -> None:
    """Mostly a good pod, and now and then one of the usual mistakes."""
    [namespace] = dice.choices(list(NAMESPACES), list(NAMESPACES.values()))
    app = dice.choice(("web", "api", "worker"))
    metadata: dict[str, Any] = {"generateName": f"{app}-"}
    if dice.random() < 0.06:
        ingress = {
            "metadata": metadata,
            "spec": {"defaultBackend": {"service": {"name": app, "port": {"number": 80}}}},
        }
        plane.request("POST", f"/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses", ingress)
        return
    tag = "latest" if dice.random() < 0.15 else "1.27"
    container: dict[str, Any] = {"name": app, "image": f"nginx:{tag}"}
    if dice.random() < 0.12:
        container["securityContext"] = {"privileged": True}
    if dice.random() < 0.8:
        metadata["labels"] = {"team": namespace}
    pod = {"metadata": metadata, "spec": {"containers": [container]}}
    plane.request("POST", f"/api/v1/namespaces/{namespace}/pods", pod)


def main(flags: list[str]) -> None:
    ports = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in ("--portal-port", "--webhook-port", "--status-port"):
        ports.add_argument(name, type=int)
    ports.add_argument("--clusters", type=int, choices=(1, 2, 3), default=1)
    given, flags = ports.parse_known_args(flags)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting etcd, kube-apiserver and Gatehouse. The first run downloads the first two.", flush=True)
    with (
        suppress(KeyboardInterrupt),
        ControlPlane() as plane,
        Fleet(
            *flags,
            cluster=plane,
            port=given.webhook_port,
            portal_port=given.portal_port,
            status_port=given.status_port,
        ) as fleet,
    ):
        fill(gatehouse := fleet.hub, plane, dice := random.Random(0))
        names = FURTHER_CLUSTERS[: given.clusters - 1]
        others = {name: join(fleet, name, stage, dice) for stage, name in enumerate(names, 2)}
        kubectl = shlex.join([str(program("kubectl")), f"--kubeconfig={plane.kubeconfig}"])
        print(f"\nPortal:   {gatehouse.portal_url}/\nUsername: admin\nPassword: {gatehouse.password}\n")
        print(f"The chain in {EXAMPLES} is live, and a draft waits under Releases. Requests keep coming for")
        print("about a quarter of an hour. Try your own in another terminal:")
        for outcome, arguments in _TRIALS.items():
            print(f"\n  # {outcome}\n  {kubectl} {arguments}")
        for name, other in others.items():
            print(f"\nFor the cluster {name}, give --kubeconfig={other.kubeconfig}")
        if others:
            print("\nPublish the draft, and follow it through the stages under Roll-outs.")
        print("\nEach appears under Decisions in the portal. Ctrl-C removes everything.", flush=True)
        for _ in range(TRICKLE_REQUESTS):
            if gatehouse.process.popen.poll() is not None:
                break
            time.sleep(dice.expovariate(1))
            for one in (plane, *others.values()):
                send_one(one, dice)
        if gatehouse.process.popen.wait():
            sys.exit(gatehouse.process.output())


if __name__ == "__main__":
    main(sys.argv[1:])
