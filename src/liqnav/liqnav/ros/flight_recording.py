"""Runs `liqnav bag record` beside a flight."""

import posixpath
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from liqnav.bags.metadata import METADATA_FILE
from liqnav.ros.runner import Runner
from liqnav.ros.workspace import Workspace
from liqnav_core.errors import InputError

TOPICS = (
    *("camera/image_raw", "camera/camera_info", "odom", "policy/cmd_vel", "policy/status", "cmd_vel"),
    *("guard/status", "hike/status", "adaptation/status", "/clock", "/diagnostics", "/tf"),
)


class _Recorder(Runner):
    def start(self, folder: Path, namespace: str) -> None:
        """Returns once it listens."""
        topics = [posixpath.join("/", namespace.strip("/"), topic) for topic in TOPICS]
        command = [sys.executable, "-m", "liqnav", "bag", "record", f"--out={folder}", *topics]
        process = self._start("recorder", command)
        while process.poll() is None and not (folder / METADATA_FILE).exists():
            time.sleep(0.05)
        self.check_alive()


@contextmanager
def recording(workspace: Workspace, folder: Path, namespace: str) -> Iterator[None]:
    recorder = _Recorder(workspace)
    with recorder:
        recorder.start(folder, namespace)
        yield
    if status := recorder.processes["recorder"].returncode:
        raise InputError(f"{folder}: the recorder ended with status {status}, so the bag may lack part of the flight")
