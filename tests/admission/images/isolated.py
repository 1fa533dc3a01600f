"""Runs a program in a network of its own, in which one loopback port leads to the same port here."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def run_with_one_port(no_network, port, command, **options):
    """The child listens inside its network and hands the socket out, so it needs no route."""
    here, there = socket.socketpair()
    with here, there:
        launcher = [*no_network, sys.executable, "-I", __file__, str(there.fileno()), str(port)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        child = subprocess.Popen(
            [*launcher, *command], pass_fds=[there.fileno()], text=True, **pipes, **options
        )
        there.close()
        (descriptor,) = socket.recv_fds(here, 1, 1)[1]
    with child, socket.socket(fileno=descriptor) as listener:
        threading.Thread(target=_forward, args=(listener, port), daemon=True).start()
        output, _ = child.communicate(timeout=240)
        listener.shutdown(socket.SHUT_RDWR)
    return subprocess.CompletedProcess(command, child.returncode, output)


def _forward(listener, port):
    with suppress(OSError):
        while True:
            threading.Thread(target=_join, args=(listener.accept()[0], port), daemon=True).start()


def _join(inner, port):
    with inner, socket.create_connection(("127.0.0.1", port)) as outer:
        back = threading.Thread(target=_copy, args=(outer, inner), daemon=True)
        back.start()
        _copy(inner, outer)
        back.join()


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _launch(channel, port, *command):
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    listener = socket.create_server(("127.0.0.1", int(port)))
    socket.send_fds(socket.socket(fileno=int(channel)), [b"."], [listener.fileno()])
    os.execv(command[0], command)


if __name__ == "__main__":
    _launch(*sys.argv[1:])
