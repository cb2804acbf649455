"""Reads an MCAP file from its start and trusts no index, so that one which lacks its end still opens."""

import struct
from array import array
from collections.abc import Callable, Iterator
from functools import lru_cache
from io import BytesIO
from pathlib import Path

from rosbags.rosbag2 import ReaderError
from rosbags.rosbag2.storage_mcap import decompress, read_bytes, read_sized, read_string

from liqnav.bags.compression import ZstdError
from liqnav.bags.mcap_format import CHUNK_HEAD, MAGIC, MESSAGE_HEAD, QOS_KEY, RECORD_HEAD, Op
from liqnav.bags.storage import LATEST_TIME, StorageReader
from liqnav.bags.topic import Topic, parse_offers

UNCHUNKED = -1
CHUNKS_KEPT = 8
# lz4 raises RuntimeError, and a damaged length may be too large to allocate.
_BAD_RECORD = (ReaderError, ZstdError, struct.error, ValueError, RuntimeError, OverflowError, MemoryError)


class McapReader(StorageReader):
    format = "mcap"

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._file, self._size = path.open("rb"), path.stat().st_size
        self._schemas: dict[int, tuple[str, str, str]] = {}
        self._chunks, self._starts, self._lengths = array("q"), array("q"), array("q")
        self._chunk_at = lru_cache(CHUNKS_KEPT)(self._load_chunk)

    def scan(self, progress: Callable[[int], object]) -> None:
        for op, start, length in self._records():
            try:
                if op == Op.CHUNK:
                    self._scan_chunk(start)
                elif op in (Op.SCHEMA, Op.CHANNEL, Op.MESSAGE, Op.STATISTICS):
                    self._take(op, memoryview(self._file.read(length)), UNCHUNKED, start)
            except _BAD_RECORD as error:
                cause = str(error).rstrip(".") or type(error).__name__
                self._note_damage(f"the {Op(op).name.lower()} record at byte {start:,} is damaged ({cause})")
            progress(RECORD_HEAD.size + length)

    def read(self, number: int) -> bytes:
        chunk, start, length = self._chunks[number], self._starts[number], self._lengths[number]
        if chunk != UNCHUNKED:
            return self._chunk_at(chunk)[start : start + length]
        self._file.seek(start)
        return self._file.read(length)

    def close(self) -> None:
        self._file.close()

    def _records(self) -> Iterator[tuple[int, int, int]]:
        """Each record's opcode, and the start and length of its body, with the file at that start."""
        position = len(MAGIC)
        while (start := position + RECORD_HEAD.size) <= self._size:
            self._file.seek(position)
            op, length = RECORD_HEAD.unpack(self._file.read(RECORD_HEAD.size))
            if not op or start + length > self._size:  # a power cut can leave zeros
                break
            if op == Op.FOOTER:
                if self._size - start - length > len(MAGIC):
                    self._note_damage(f"it goes on after its footer at byte {position:,}")
                return
            yield op, start, length
            position = start + length
        self._file.seek(max(self._size - len(MAGIC), len(MAGIC)))
        if self._file.read() == MAGIC:
            self._note_damage(f"its records break off at byte {position:,} of {self._size:,}")
        else:
            self.cut_short = True

    def _load_chunk(self, start: int) -> bytes:
        self._file.seek(start - 8)  # at the record's length
        body = BytesIO(read_sized(self._file))
        _, _, size, crc = CHUNK_HEAD.unpack(body.read(CHUNK_HEAD.size))
        compression = read_string(body)
        return decompress(read_sized(body), compression, size, crc)

    def _scan_chunk(self, chunk: int) -> None:
        records, position = memoryview(self._chunk_at(chunk)), 0
        while position < len(records):
            op, length = RECORD_HEAD.unpack_from(records, position)
            start = position + RECORD_HEAD.size
            position = start + length
            if position > len(records):
                raise ValueError("a record overruns it")
            self._take(op, records[start:position], chunk, start)

    def _take(self, op: int, body: memoryview, chunk: int, start: int) -> None:
        if op == Op.MESSAGE:
            channel, _, time_ns, _ = MESSAGE_HEAD.unpack_from(body)
            if time_ns > LATEST_TIME:
                raise ValueError("a message's time is out of range")
            self.topic_ids.append(channel)
            self.times.append(time_ns)
            self._chunks.append(chunk)
            self._starts.append(start + MESSAGE_HEAD.size)
            self._lengths.append(len(body) - MESSAGE_HEAD.size)
        elif op == Op.SCHEMA:
            fields = BytesIO(body[2:])
            schema = read_string(fields), read_string(fields), read_bytes(fields).decode(errors="replace")
            self._schemas[struct.unpack_from("<H", body)[0]] = schema
        elif op == Op.CHANNEL:
            channel, schema_id = struct.unpack_from("<HH", body)
            self.topics[channel] = self._topic(schema_id, BytesIO(body[4:]))
        elif op == Op.STATISTICS and (stated := struct.unpack_from("<Q", body)[0]) > len(self.times):
            self._note_damage(f"its summary counts {stated:,} messages, and {len(self.times):,} were found")

    def _topic(self, schema_id: int, fields: BytesIO) -> Topic:
        name, serialization, stored = read_string(fields), read_string(fields), read_bytes(fields)
        entries, metadata = BytesIO(stored), {}
        while entries.tell() < len(stored):
            key = read_string(entries)
            metadata[key] = read_string(entries)
        kind, encoding, definition = self._schemas.get(schema_id, ("", "", ""))
        return Topic(name, kind, parse_offers(metadata.get(QOS_KEY)), definition, encoding, serialization)
