"""Writes a rosbag2 database that is whole after every batch. The one in rosbags commits only when it is closed."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from liqnav.bags.storage import Row
from liqnav.bags.topic import Topic

# With a write-ahead log, a kill in mid-commit leaves a file that opens read-only; with a rollback journal it does not.
SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA synchronous = OFF;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE schema(schema_version INTEGER PRIMARY KEY, ros_distro TEXT NOT NULL);
CREATE TABLE metadata(id INTEGER PRIMARY KEY, metadata_version INTEGER NOT NULL, metadata TEXT NOT NULL);
CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL, serialization_format TEXT NOT NULL,
    offered_qos_profiles TEXT NOT NULL, type_description_hash TEXT NOT NULL);
CREATE TABLE message_definitions(id INTEGER PRIMARY KEY, topic_type TEXT NOT NULL, encoding TEXT NOT NULL,
    encoded_message_definition TEXT NOT NULL, type_description_hash TEXT NOT NULL);
CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, timestamp INTEGER NOT NULL,
    data BLOB NOT NULL);
CREATE INDEX timestamp_idx ON messages (timestamp ASC);
INSERT INTO schema VALUES (4, '');
COMMIT;
"""


class SqliteWriter:
    def __init__(self, path: Path) -> None:
        path.touch(exist_ok=False)
        self._path = path
        self._defined: set[str] = set()
        self._database = sqlite3.connect(path, timeout=0, check_same_thread=False)
        with self._transaction():
            self._database.executescript(SCHEMA)

    def append(self, new_topics: dict[int, Topic], rows: Sequence[Row]) -> None:
        with self._transaction():
            for topic_id, topic in new_topics.items():
                self._declare(topic_id, topic)
            self._database.executemany("INSERT INTO messages (topic_id, timestamp, data) VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        # While somebody else reads the file it keeps its log, which does no harm.
        with closing(self._database), suppress(sqlite3.OperationalError):
            self._database.execute("PRAGMA journal_mode = DELETE")

    def _declare(self, topic_id: int, topic: Topic) -> None:
        values = topic_id, topic.name, topic.type, topic.serialization, topic.offers_text
        self._database.execute("INSERT INTO topics VALUES (?, ?, ?, ?, ?, '')", values)
        if topic.definition and topic.type not in self._defined:
            self._defined.add(topic.type)
            definition = topic.type, topic.definition_encoding, topic.definition
            self._database.execute("INSERT INTO message_definitions VALUES (NULL, ?, ?, ?, '')", definition)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._database:
                yield
            self._database.execute("PRAGMA wal_checkpoint").fetchall()  # rosbags reads the file and not its log
        except sqlite3.OperationalError as error:
            raise OSError(None, str(error), str(self._path)) from error
