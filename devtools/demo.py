"""`make demo`: Gatehouse with the example chain, in front of a throwaway kube-apiserver.

Arguments go to `gatehouse serve`.
"""

import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path

from devtools.controlplane import ControlPlane
from devtools.gatehouse import Gatehouse
from devtools.programs import program

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"

_TRIALS = {
    "Refused": "run root --image=nginx:1.27 --labels=team=shop --privileged",
    "Admitted with a warning": "run stray --image=nginx:1.27",
    "Patched": "run web --image=nginx:1.27 --labels=team=shop -o jsonpath={.metadata.annotations}",
}


def main(flags: list[str]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting etcd, kube-apiserver and Gatehouse. The first run downloads the first two.", flush=True)
    with suppress(KeyboardInterrupt), ControlPlane() as plane, Gatehouse(*flags, cluster=plane) as gatehouse:
        gatehouse.publish(EXAMPLES)
        kubectl = shlex.join([str(program("kubectl")), f"--kubeconfig={plane.kubeconfig}"])
        print(f"\nPortal:   {gatehouse.portal_url}/\nUsername: admin\nPassword: {gatehouse.password}\n")
        print(f"The chain in {EXAMPLES} is live. Try these in another terminal:")
        for outcome, arguments in _TRIALS.items():
            print(f"\n  # {outcome}\n  {kubectl} {arguments}")
        print("\nEach appears under Decisions in the portal. Ctrl-C removes everything.", flush=True)
        if gatehouse.process.popen.wait():
            sys.exit(gatehouse.process.output())


if __name__ == "__main__":
    main(sys.argv[1:])
