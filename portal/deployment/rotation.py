"""Replace the webhook's certificate and its CA with no call lost: trust both, serve the new, drop the old.

The stage is in the stored files alone, so any worker can take the next step.
"""

import time
from collections.abc import Callable
from enum import StrEnum
from typing import Protocol

from portal.deployment.certificates import CA, CA_KEY, CERTIFICATE, KEY, Files

SETTLE_SECONDS = 5
"""For every apiserver to notice a registration, and for a job that read the old bundle to end."""

_NEXT = "next-"
_OLD_CA = "old-ca.crt"
_TRUSTED_SINCE = "trusted-since"
_SET = (CERTIFICATE, KEY, CA, CA_KEY)

FILE_NAMES = (*_SET, *(_NEXT + name for name in _SET), _OLD_CA, _TRUSTED_SINCE)


class Stage(StrEnum):
    STEADY = "steady"
    TRUSTING = "trusting the new CA"
    RESTARTING = "restarting the replicas"


class Keeper(Protocol):
    """Where the certificates lie, and who serves them."""

    @property
    def files(self) -> Files: ...

    def write(self, files: Files) -> None: ...

    def successor(self, demanded: bool) -> Files | None:
        """A certificate with its key and CA, if the present one is missing or should give way."""

    def roll_out(self) -> bool:
        """Has the replicas restarted with the stored certificate. True once all of them serve it."""


def advance(keeper: Keeper, registered: Callable[[], list[bytes]], demanded: bool = False) -> Stage:
    """One step. `registered` gives the CA bundle of each of our hooks, as the apiserver holds it now."""
    files = keeper.files
    if _NEXT + CERTIFICATE in files:
        return _switch_once_trusted(keeper, registered())
    if _OLD_CA in files:
        if not keeper.roll_out():
            return Stage.RESTARTING
        keeper.write(_without(files, _OLD_CA) | {CA: files[CA].removesuffix(files[_OLD_CA])})
        return Stage.STEADY
    if (successor := keeper.successor(demanded)) is None:
        return Stage.STEADY
    if CERTIFICATE in files:
        staged = {_NEXT + name: content for name, content in successor.items()}
        keeper.write(files | staged | {CA: files.get(CA, b"") + successor[CA]})
        return Stage.TRUSTING
    if not (bundles := registered()):
        keeper.write(successor)
        return Stage.STEADY
    # The files were lost, but running replicas still serve what is registered.
    return _switch(keeper, successor, bundles[0])


def _switch_once_trusted(keeper: Keeper, registered: list[bytes]) -> Stage:
    files = keeper.files
    successor = {name.removeprefix(_NEXT): files[name] for name in files if name.startswith(_NEXT)}
    if not all(successor[CA] in bundle for bundle in registered):
        keeper.write(_without(files, _TRUSTED_SINCE))
    elif _TRUSTED_SINCE not in files:
        keeper.write(files | {_TRUSTED_SINCE: b"%.1f" % time.time()})
    elif abs(time.time() - float(files[_TRUSTED_SINCE])) >= SETTLE_SECONDS:  # the clock may be set back
        return _switch(keeper, successor, files[CA].removesuffix(successor[CA]))
    return Stage.TRUSTING


def _switch(keeper: Keeper, successor: Files, old_ca: bytes) -> Stage:
    # The issuer comes first, which is where a start looks for it.
    keeper.write(successor | {CA: successor[CA] + old_ca, _OLD_CA: old_ca})
    keeper.roll_out()
    return Stage.RESTARTING


def _without(files: Files, unwanted: str) -> Files:
    return {name: content for name, content in files.items() if name != unwanted}
