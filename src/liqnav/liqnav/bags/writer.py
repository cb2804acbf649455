"""Writes a bag whose storage file and metadata are both whole after every flush."""

from collections import Counter
from pathlib import Path

from liqnav.bags.mcap_writer import McapWriter
from liqnav.bags.metadata import topic_entry, write_metadata
from liqnav.bags.sqlite_writer import SqliteWriter
from liqnav.bags.storage import Row, StorageWriter
from liqnav.bags.topic import Topic
from liqnav.new_folder import check_new_folder

SUFFIXES = {"mcap": ".mcap", "sqlite3": ".db3"}
BATCH_BYTES = 4 << 20


class BagWriter:
    def __init__(self, folder: Path, storage: str = "mcap") -> None:
        check_new_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.file = folder / f"{folder.resolve().name}_0{SUFFIXES[storage]}"  # `ros2 bag reindex` needs the number
        self._format = storage
        self._storage: StorageWriter = McapWriter(self.file) if storage == "mcap" else SqliteWriter(self.file)
        self._ids: dict[Topic, int] = {}
        self._entries: dict[int, dict[str, str]] = {}
        self._counts: Counter[int] = Counter()
        self._span: tuple[int, ...] = ()
        self._new_topics: dict[int, Topic] = {}
        self._rows: list[Row] = []
        self._batch_bytes = 0
        self.flush()

    def add_topic(self, topic: Topic) -> int:
        if topic not in self._ids:
            topic_id = self._ids[topic] = len(self._ids) + 1
            self._new_topics[topic_id], self._entries[topic_id] = topic, topic_entry(topic)
        return self._ids[topic]

    def write(self, topic: Topic, time_ns: int, data: bytes) -> None:
        topic_id = self.add_topic(topic)
        self._rows.append(Row(topic_id, time_ns, data))
        self._counts[topic_id] += 1
        self._span = min((time_ns, *self._span)), max((time_ns, *self._span))
        self._batch_bytes += len(data)
        if self._batch_bytes >= BATCH_BYTES:
            self._append()

    def flush(self) -> None:
        self._append()
        write_metadata(self.file, self._format, self._entries, self._counts, self._span)

    def close(self) -> None:
        self.flush()
        self._storage.close()

    def _append(self) -> None:
        if self._new_topics or self._rows:
            self._storage.append(self._new_topics, self._rows)
            self._new_topics, self._rows, self._batch_bytes = {}, [], 0
