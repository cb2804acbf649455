"""Writes an MCAP file that is whole after every chunk. The one in rosbags is unreadable until it is closed."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from struct import pack

from liqnav.bags.mcap_format import CHUNK_HEAD, MAGIC, MESSAGE_HEAD, QOS_KEY, RECORD_HEAD, Op
from liqnav.bags.storage import Row
from liqnav.bags.topic import Topic

FOOTER_LENGTH = 20


class McapWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("xb")
        self._data_end = 0
        self._schemas: list[bytes] = []
        self._channels: list[bytes] = []
        self._chunk_indexes: list[bytes] = []
        self._counts: Counter[int] = Counter()
        self._span: tuple[int, ...] = ()
        self._extend(MAGIC + _record(Op.HEADER, _text("ros2"), _text("liqnav")))

    def append(self, new_topics: dict[int, Topic], rows: Sequence[Row]) -> None:
        declarations = b"".join(self._declare(*item) for item in new_topics.items())
        self._extend(declarations + (self._chunk(rows, self._data_end + len(declarations)) if rows else b""))

    def close(self) -> None:
        totals = self._counts.total(), len(self._schemas), len(self._channels), 0, 0, len(self._chunk_indexes)
        counts = _pairs("<HQ", self._counts.items())
        statistics = _record(Op.STATISTICS, pack("<QHIIIIQQ", *totals, *(self._span or (0, 0))), counts)
        with self._file:
            self._extend(b"", b"".join([*self._schemas, *self._channels, statistics, *self._chunk_indexes]))

    def _extend(self, records: bytes, summary: bytes = b"") -> None:
        """Write over the file's ending, and end it again. The summary is optional, so only the last ending has one."""
        self._file.seek(self._data_end)
        self._data_end += len(records)
        data_end = _record(Op.DATA_END, pack("<I", 0))
        summary_start = self._data_end + len(data_end) if summary else 0
        checked = summary + RECORD_HEAD.pack(Op.FOOTER, FOOTER_LENGTH) + pack("<QQ", summary_start, 0)
        self._file.write(b"".join([records, data_end, checked, pack("<I", zlib.crc32(checked)), MAGIC]))
        self._file.flush()

    def _declare(self, topic_id: int, topic: Topic) -> bytes:
        encoding = topic.definition_encoding if topic.definition else ""
        schema = _record(Op.SCHEMA, pack("<H", topic_id), *map(_text, (topic.type, encoding, topic.definition)))
        metadata = _sized(_text(QOS_KEY) + _text(topic.offers_text))
        ids = pack("<HH", topic_id, topic_id)
        channel = _record(Op.CHANNEL, ids, _text(topic.name), _text(topic.serialization), metadata)
        self._schemas.append(schema)
        self._channels.append(channel)
        self._counts[topic_id] = 0
        return schema + channel

    def _chunk(self, rows: Sequence[Row], start: int) -> bytes:
        """A chunk and its message indexes, for the file offset `start`."""
        messages = bytearray()
        places: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for topic_id, time_ns, data in rows:
            places[topic_id].append((time_ns, len(messages)))
            messages += _record(Op.MESSAGE, MESSAGE_HEAD.pack(topic_id, 0, time_ns, time_ns), data)
            self._counts[topic_id] += 1
        span = min(row.time_ns for row in rows), max(row.time_ns for row in rows)
        self._span = min(span + self._span), max(span + self._span)
        size, uncompressed = len(messages), _text("")
        head = CHUNK_HEAD.pack(*span, size, zlib.crc32(messages))
        chunk = _record(Op.CHUNK, head, uncompressed, pack("<Q", size), messages)
        indexes, offsets = b"", {}
        for topic_id, entries in places.items():
            offsets[topic_id] = start + len(chunk) + len(indexes)
            indexes += _record(Op.MESSAGE_INDEX, pack("<H", topic_id), _pairs("<QQ", entries))
        where = pack("<QQQQ", *span, start, len(chunk)) + _pairs("<HQ", offsets.items()) + pack("<Q", len(indexes))
        self._chunk_indexes.append(_record(Op.CHUNK_INDEX, where, uncompressed, pack("<QQ", size, size)))
        return chunk + indexes


def _record(op: Op, *fields: bytes | bytearray) -> bytes:
    return b"".join([RECORD_HEAD.pack(op, sum(map(len, fields))), *fields])


def _sized(data: bytes) -> bytes:
    return pack("<I", len(data)) + data


def _text(text: str) -> bytes:
    return _sized(text.encode())


def _pairs(layout: str, pairs: Iterable[tuple[int, int]]) -> bytes:
    return _sized(b"".join(pack(layout, *pair) for pair in pairs))
