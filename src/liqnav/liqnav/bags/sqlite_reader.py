"""Reads a rosbag2 database of any schema, with what a killed recorder left in its log, and around damaged pages."""

import shutil
import sqlite3
from array import array
from collections.abc import Callable
from pathlib import Path
from typing import Any

from liqnav.bags.storage import StorageReader
from liqnav.bags.topic import Topic, parse_offers

MAGIC = b"SQLite format 3\0"
LONGEST_SKIP = 1 << 20  # rows
_BAD_DATABASE = (sqlite3.Error, UnicodeDecodeError, MemoryError)  # SQLite's own message may quote damaged text


class SqliteReader(StorageReader):
    format = "sqlite3"

    def __init__(self, path: Path, scratch: Path) -> None:
        super().__init__()
        self._path, self._scratch = path.resolve(), scratch
        self._row_ids = array("q")
        self._logs = [log for end in ("-wal", "-journal") if (log := Path(f"{self._path}{end}")).exists()]
        self._database = _connect(self._path, "mode=ro" if self._logs else "immutable=1")

    def scan(self, progress: Callable[[int], object]) -> None:
        try:
            self._recover()
            self._scan_topics()
        except _BAD_DATABASE as error:
            self._note_damage(f"it is damaged, or not a rosbag2 database ({error})")
            return
        skip = 0
        while skip <= LONGEST_SKIP:
            found = len(self._row_ids)
            try:
                return self._scan_messages(self._row_ids[-1] + skip if found else skip - 1, progress)
            except (*_BAD_DATABASE, OverflowError) as error:
                self._note_damage(f"it is damaged after message {len(self._row_ids):,} ({error})")
                skip = 1 if len(self._row_ids) > found else max(2 * skip, 1)

    def read(self, number: int) -> bytes:
        try:
            row = self._database.execute("SELECT data FROM messages WHERE id = ?", [self._row_ids[number]]).fetchone()
        except _BAD_DATABASE as error:
            raise ValueError(error) from error
        if row is None or not isinstance(row[0], bytes):
            raise ValueError("its row is out of order")
        return row[0]

    def close(self) -> None:
        self._database.close()

    def _recover(self) -> None:
        """Undoing half a commit means writing, so that is done to a copy."""
        try:
            self._database.execute("SELECT count(*) FROM sqlite_master").fetchall()
        except sqlite3.OperationalError:
            if not self._logs:
                raise
            for file in (self._path, *self._logs):
                shutil.copyfile(file, self._scratch / file.name)
            self._database.close()
            self._database = _connect(self._scratch / self._path.name, "mode=rw")

    def _scan_topics(self) -> None:
        has_definitions = any(row.get("name") == "message_definitions" for row in self._table("sqlite_master"))
        definitions = {row.get("topic_type"): row for row in self._table("message_definitions")} if has_definitions else {}
        for row in self._table("topics"):
            stored = definitions.get(row.get("type"), {})
            name, kind, serialization = (str(row.get(key, "")) for key in ("name", "type", "serialization_format"))
            definition, encoding = (str(stored.get(key, "")) for key in ("encoded_message_definition", "encoding"))
            offers = parse_offers(row.get("offered_qos_profiles"))
            self.topics[row.get("id", 0)] = Topic(name, kind, offers, definition, encoding, serialization)

    def _table(self, name: str) -> list[dict[str, Any]]:
        rows = self._database.execute(f"SELECT * FROM {name}")
        return [dict(zip((column[0] for column in rows.description), row, strict=True)) for row in rows]

    def _scan_messages(self, after: int, progress: Callable[[int], object]) -> None:
        query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id"
        for row in self._database.execute(query, [after]):
            row_id, topic_id, time_ns, data = row
            if list(map(type, row)) != [int, int, int, bytes] or row_id <= after or time_ns < 0:
                raise sqlite3.DataError("a row is malformed")
            after = row_id
            self._row_ids.append(row_id)
            self.topic_ids.append(topic_id)
            self.times.append(time_ns)
            progress(len(data))


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    try:
        database = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)
        database.execute("PRAGMA writable_schema = ON")  # or SQLite refuses all of a file that is cut short
    except sqlite3.Error as error:
        raise OSError(None, str(error), str(path)) from error
    database.text_factory = lambda text: text.decode(errors="replace")
    return database
