"""A process that runs an autopilot's program in a network of its own, and ends it however its parent ends.

The programs listen on every interface. Here there is only a private loopback, which the parent reaches through
sockets that are made here and handed over. It is run as a script, and imports nothing of ours.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

CLONE_NEWUSER, CLONE_NEWNET, PR_SET_PDEATHSIG = 0x10000000, 0x40000000, 1
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
MESSAGE_BYTES = 1 << 16
WATCH_INTERVAL = 0.02  # s

_libc = ctypes.CDLL(None, use_errno=True)


def isolate() -> None:
    user, group = os.geteuid(), os.getegid()
    if _libc.unshare(CLONE_NEWNET):  # only root may, without a user namespace
        if _libc.unshare(CLONE_NEWUSER | CLONE_NEWNET):
            if [name for _, name in socket.if_nameindex()] == ["lo"]:
                return  # a container with no network, from which nothing can leak
            raise OSError(os.strerror(ctypes.get_errno()))
        for name, text in ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1"):
            Path("/proc/self", name).write_text(text)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def start(request: dict[str, Any]) -> "subprocess.Popen[bytes]":
    with open(request["log"], "wb") as log:
        return subprocess.Popen(
            request["command"],
            env=os.environ | request["environment"],
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=lambda: _libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
        )


def end(program: "subprocess.Popen[bytes]") -> None:
    """With all that it started: PX4 runs a shell."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(program.pid, signal.SIGKILL)
    program.wait()


def serve(parent: socket.socket, leftovers: list[str]) -> None:
    """Until the parent's end closes, which the kernel sees to if it is killed."""
    program = None
    try:
        while True:
            if program and program.poll() is not None:
                end(program)
                parent.send(json.dumps({"status": program.returncode}).encode())
                program = None
            if not select.select([parent], [], [], WATCH_INTERVAL)[0]:
                continue
            if not (message := parent.recv(MESSAGE_BYTES)):
                return
            request = json.loads(message)
            if "socket" in request:
                with socket.socket(type=request["socket"]) as made:
                    socket.send_fds(parent, [b"{}"], [made.fileno()])
                continue
            leftovers += request["leftovers"]
            try:
                program = start(request)
            except OSError as error:
                parent.send(json.dumps({"error": error.strerror}).encode())
            else:
                parent.send(b"{}")
    finally:
        if program:
            end(program)


def main() -> None:
    parent, leftovers = socket.socket(fileno=int(sys.argv[1])), list[str]()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with contextlib.suppress(ConnectionError):
            try:
                isolate()
            except OSError as error:
                parent.send(json.dumps({"error": str(error)}).encode())
            else:
                parent.send(b"{}")
                serve(parent, leftovers)
    finally:
        shutil.rmtree(sys.argv[2], ignore_errors=True)
        for name in leftovers:
            Path(name).unlink(missing_ok=True)


if __name__ == "__main__":
    main()
