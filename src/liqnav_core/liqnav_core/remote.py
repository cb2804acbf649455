"""An object that is called by message, so that several can work at once."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import threading
import traceback
import weakref
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from liqnav_core.errors import InputError


def serve_parent() -> None:
    """For a child process: Ctrl-C is its parent's to handle, and it ends with its parent even if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    parent = multiprocessing.parent_process()
    assert parent

    def follow() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


class Local:
    """In this process."""

    def __init__(self, make: Callable[..., object], *arguments: Any) -> None:
        self._object = make(*arguments)

    def send(self, method: str, *arguments: Any) -> None:
        self._answer = getattr(self._object, method)(*arguments)

    def receive(self) -> Any:
        return self._answer

    def close(self) -> None:
        pass


class Remote:
    """Made in a forked process. An error there is raised here, and the object lives on."""

    def __init__(self, make: Callable[..., object], *arguments: Any) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, make, arguments), daemon=True)
        self.process.start()
        theirs.close()
        self._is_busy = False
        self.close = weakref.finalize(self, _end, self.process, os.getpid())

    def send(self, method: str, *arguments: Any) -> None:
        if self._is_busy:  # its last answer was never read, after an error elsewhere or Ctrl-C
            self._reply()
        message = pickle.dumps((method, arguments))
        with contextlib.suppress(BrokenPipeError):  # `receive` says that it died
            self._pipe.send_bytes(message)
        self._is_busy = True

    def receive(self) -> Any:
        answer, trace = self._reply()
        if trace:
            raise answer from RuntimeError(f"in a worker:\n{trace}")
        return answer

    def _reply(self) -> tuple[Any, str]:
        try:
            message = self._pipe.recv_bytes()
        except (EOFError, ConnectionResetError):
            raise InputError("a worker died; if memory is short, use fewer workers or environments") from None
        self._is_busy = False
        answer, trace = pickle.loads(message)
        return answer, trace


def _serve(pipe: Connection, make: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    serve_parent()
    served = None
    with contextlib.suppress(EOFError, ConnectionError):
        while message := pipe.recv():
            try:
                served = make(*arguments) if served is None else served
                reply = pickle.dumps((getattr(served, message[0])(*message[1]), ""))
            except Exception as error:
                reply = pickle.dumps((error, traceback.format_exc()))
            pipe.send_bytes(reply)


def _end(process: BaseProcess, owner: int) -> None:
    if os.getpid() == owner:  # a later fork inherits this call
        process.kill()
        process.join()
