"""An autopilot's program, in a scratch folder and a network that only this process can reach."""

import json
import os
import re
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from liqnav_core.errors import InputError
from liqnav_sim.sitl import keeper

LOOPBACK = "127.0.0.1"
PATIENCE = 15.0  # s of the machine's time in which a program must answer
NO_NAMESPACE = (
    "an autopilot listens on every interface, and this machine allows it no network namespace ({}); on Ubuntu, run "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, and start a container with `--network none`"
)


def find_program(name: str) -> Path:
    path = Path(name).expanduser()
    if found := shutil.which(path.absolute() if path.exists() else path):
        return Path(found).resolve()
    raise InputError(f"sitl: {name}: {'not a program that can be run' if path.exists() else 'no such file'}")


class Program:
    """`expected` says what it should be, for when it is not."""

    def __init__(self, path: Path, expected: str) -> None:
        self.path, self._expected, self._status = path, expected, None
        self.folder = Path(tempfile.mkdtemp(prefix="liqnav-sitl-"))
        self._log, self._opened = self.folder / "output.txt", ExitStack()
        self.close = weakref.finalize(self, self._opened.close)
        self._keeper, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, "-IS", keeper.__file__, str(theirs.fileno()), str(self.folder)]
            # A session of its own keeps a terminal's Ctrl-C from it, so that it can clean up.
            process = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], start_new_session=True
            )
        self._opened.callback(process.wait)
        self._opened.enter_context(self._keeper)
        self._opened.callback(self._keeper.shutdown, socket.SHUT_RDWR)  # a forked child may hold a copy
        if problem := self._reply().get("error"):
            raise InputError(NO_NAMESPACE.format(problem))

    def open(self, kind: socket.SocketKind = socket.SOCK_DGRAM, port: int = 0) -> socket.socket:
        """A socket that is bound to the program's loopback."""
        self._keeper.send(json.dumps({"socket": kind}).encode())
        made = self.keep(socket.socket(fileno=socket.recv_fds(self._keeper, 16, 1)[1][0]))
        os.set_inheritable(made.fileno(), False)
        try:
            made.bind((LOOPBACK, port))
        except OSError as error:
            raise InputError(f"port {port}, which the autopilot needs, is busy: {error.strerror}") from error
        return made

    def keep(self, opened: socket.socket) -> socket.socket:
        """It is closed with the program."""
        return self._opened.enter_context(opened)

    def start(
        self, arguments: Sequence[str] = (), environment: Mapping[str, str] | None = None, leftovers: Sequence[str] = ()
    ) -> None:
        """`leftovers` are files outside its folder that it makes, and leaves when it is killed."""
        request = {"command": [str(self.path), *arguments], "environment": environment or {}, "leftovers": leftovers}
        self._keeper.send(json.dumps(request | {"log": str(self._log)}).encode())
        if problem := self._reply().get("error"):
            raise InputError(f"sitl: {self.path}: {problem}; it must be {self._expected}")
        self._status = None

    def is_readable(self, source: socket.socket, seconds: float) -> bool:
        """Waits up to so long. Raises if the program has ended."""
        ready = select.select([source, self._keeper], [], [], seconds)[0]
        if source not in ready and self.has_ended:
            raise self.failure(f"ended with status {self._status}")
        return source in ready

    def await_readable(self, source: socket.socket) -> None:
        if not self.is_readable(source, PATIENCE):
            raise self.silent()

    def receive(self, source: socket.socket) -> tuple[bytes, Any]:
        self.await_readable(source)
        return source.recvfrom(keeper.MESSAGE_BYTES)

    @property
    def has_ended(self) -> bool:
        if self._status is None and select.select([self._keeper], [], [], 0)[0]:
            self._status = self._reply().get("status", "unknown")
        return self._status is not None

    def silent(self) -> InputError:
        return self.failure(f"has not answered the simulator for {PATIENCE:.0f} s")

    def failure(self, what: str) -> InputError:
        time.sleep(2 * keeper.WATCH_INTERVAL)  # a closed socket is noticed before the end that closed it
        what = f"ended with status {self._status}" if self.has_ended else what
        words = "".join(f"\n  {line:.200}" for line in self.output()[-3:])
        return InputError(f"sitl: {self.path} {what}; is it {self._expected}?" + (words and f" It last wrote:{words}"))

    def output(self) -> list[str]:
        """The end of what it has printed."""
        with self._log.open("rb") as log:
            log.seek(max(self._log.stat().st_size - keeper.MESSAGE_BYTES, 0))
            text = re.sub(r"\x1b\[[\d;]*\w|[\x00-\x09\x0b-\x1f]", "", log.read().decode(errors="replace"))
        return [line.strip() for line in text.splitlines() if line.strip()]

    def _reply(self) -> dict[str, Any]:
        return dict(json.loads(self._keeper.recv(keeper.MESSAGE_BYTES) or '{"error": "its keeper was killed"}'))
