"""The allocator's settings for a long training."""

import ctypes

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # of mallopt


def keep_freed_memory() -> None:
    """glibc would hand each large tensor back to the system, and faulting it in again takes a sixth of a step."""
    for setting, size in ((MMAP_THRESHOLD, 32 << 20), (TRIM_THRESHOLD, 1 << 30)):
        ctypes.CDLL(None).mallopt(setting, size)
