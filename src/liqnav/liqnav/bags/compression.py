"""rosbag2's zstd compression of whole files and of single messages. Both are known by their first bytes."""

import sys
from pathlib import Path

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no CDR message begins so
BLOCK = 1 << 16

ZstdError = zstd.ZstdError


def unpack_message(data: bytes) -> bytes:
    return zstd.decompress(data) if data.startswith(ZSTD_MAGIC) else data


def unpack_file(source: Path, target: Path) -> str:
    """Unpack as much as is sound. Returns the fault that ended it early, if any."""
    with zstd.open(source, "rb") as packed, target.open("wb") as unpacked:
        try:
            while block := packed.read1(BLOCK):
                unpacked.write(block)
        except (ZstdError, EOFError) as error:
            return f"its zstd compression is damaged ({error})"
    return ""
