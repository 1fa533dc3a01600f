"""A third party's plugin that crashes, or waits for a socket, when a pod's annotation tells it to."""

import socket

from admission.documents.schema import Spec
from admission.plugin import Plugin
from admission.targets import Target
from admission.values import dig_map


class Config(Spec):
    pass


def check(review, config, door):
    orders = dig_map(review.object, "metadata", "annotations")
    if "crash" in orders:
        raise ZeroDivisionError
    if port := orders.get("wait-for-port"):
        with socket.create_connection(("127.0.0.1", int(port))) as peer:
            peer.recv(1)
    return ()


PLUGIN = Plugin(
    name="Troubled",
    summary="Crashes or waits.",
    config=Config,
    targets=lambda config: [Target(group="", resource="pods")],
    validate=check,
)
