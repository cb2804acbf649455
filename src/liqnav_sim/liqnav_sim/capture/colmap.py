"""pycolmap, imported so that it leaves the rest of the process as it was."""

import signal
import threading
import zlib  # noqa: F401  If pycolmap's own copy loads first, writing a PNG later crashes.

from liqnav_core.errors import InputError

_on_terminate = signal.getsignal(signal.SIGTERM)
try:
    import pycolmap as pycolmap
except ImportError as error:
    raise InputError(
        f"photos need pycolmap ({error}). It has no wheel for Arm Linux: capture on a PC, and copy the scene over"
    ) from error

pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
if _on_terminate is not None and threading.current_thread() is threading.main_thread():
    signal.signal(signal.SIGTERM, _on_terminate)  # its logger would answer with a stack dump
