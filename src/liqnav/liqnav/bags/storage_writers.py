"""The storage writers of rosbags, made to survive a kill: its own leave nothing that opens until they are closed."""

import sqlite3
import struct
import zlib
from contextlib import suppress
from pathlib import Path

from rosbags.rosbag2.enums import CompressionMode
from rosbags.rosbag2.storage_mcap import McapWriter
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

MCAP_MAGIC = b"\x89MCAP0\r\n"
# A Data End record, and a Footer that points to no summary: https://mcap.dev/spec
MCAP_BARE_ENDING = struct.pack("<BQI", 0x0F, 4, 0) + struct.pack("<BQQQI", 0x02, 20, 0, 0, 0) + MCAP_MAGIC
CHUNK_CRC_OFFSET = 33


class DurableMcap(McapWriter):
    """Ends the file after every chunk, and writes the next one over that ending."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, CompressionMode.NONE)
        self._end_for_now()

    def flush(self) -> None:
        if self.chunk.bio.tell():
            self.close_chunk()

    def close_chunk(self) -> None:
        if not self.chunk.msgs:
            self.chunk.message_start_time = 0  # as the format asks of a chunk that only declares topics
        start, crc = self.bio.tell(), zlib.crc32(self.chunk.bio.getbuffer())
        super().close_chunk()
        end = self._end_for_now()
        # rosbags leaves the checksum out, and a damaged image would then pass for a sound one.
        self.bio.seek(start + CHUNK_CRC_OFFSET)
        self.bio.write(struct.pack("<I", crc))
        self.bio.seek(end)

    def _end_for_now(self) -> int:
        end = self.bio.tell()
        self.bio.write(MCAP_BARE_ENDING)
        self.bio.flush()
        return self.bio.seek(end)


class DurableSqlite(Sqlite3Writer):
    """Commits through a write-ahead log: after a kill in mid-commit, a rollback journal would need repair."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{folder.name}.db3"
        self.conn = sqlite3.connect(self.path, timeout=0, check_same_thread=False)
        settings = "PRAGMA page_size = 16384; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;"
        self.conn.executescript(settings + self.SQLITE_SCHEMA)
        self.cursor = self.conn.cursor()

    def flush(self) -> None:
        self.conn.commit()
        self.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()  # rosbags reads the file and not its log

    def close(self, version: int, metadata: str) -> None:
        self.flush()
        with suppress(sqlite3.OperationalError):  # while somebody reads the file it keeps its log, which does no harm
            self.conn.execute("PRAGMA journal_mode = DELETE").fetchall()
        super().close(version, metadata)
