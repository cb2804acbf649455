"""Opens a bag, given its folder or one storage file, and reads what the files really hold."""

import logging
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from rosbags.interfaces import Connection, ConnectionExtRosbag2
from rosbags.rosbag2.reader import DirectoryReader

from liqnav.bags.metadata import METADATA_FILE, UNFINISHED
from liqnav.bags.progress import bar_if_slow
from liqnav.bags.storage_readers import RecoveringMcap, RecoveringSqlite
from liqnav.bags.topic import Topic
from liqnav_core.errors import InputError

READERS: dict[str, type[RecoveringMcap | RecoveringSqlite]] = {".mcap": RecoveringMcap, ".db3": RecoveringSqlite}
ROS1_MAGIC, ZSTD_MAGIC, ZSTD = b"#ROSBAG", b"\x28\xb5\x2f\xfd", ".zstd"
LONGEST_CAUSE = 300  # characters

logger = logging.getLogger(__name__)


class Message(NamedTuple):
    topic: Topic
    time_ns: int  # when it was received
    data: bytes


class _Folder(DirectoryReader):
    STORAGE_PLUGINS = {"mcap": RecoveringMcap, "sqlite3": RecoveringSqlite}  # noqa: RUF012


class Bag:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path = path
        self.stated_count: int | None = None  # by its metadata
        self.notes: list[str] = []
        self.counts: Counter[Topic] = Counter()
        self._folder: _Folder | None = None
        with self._naming_damage():
            self._storages = self._open(resources)
        self.storage = "sqlite3" if isinstance(self._storages[0], RecoveringSqlite) else "mcap"
        stored = [connection for storage in self._storages for connection in storage.connections]
        for connection in stored:
            self.counts[_topic(connection)] += connection.msgcount
        if self._folder:
            self.counts.update(dict.fromkeys(map(_topic, self._folder.connections), 0))
        self.topics = list(self.counts)
        self._judge()

    def messages(self, topics: Collection[Topic] | None = None, label: str = "") -> Iterator[Message]:
        """In the order of receipt. With a label, slow work shows its progress."""
        expected = sum(count for topic, count in self.counts.items() if topics is None or topic in topics)
        found = 0
        with self._naming_damage(), bar_if_slow(label, expected, " messages", shown=bool(label)) as bar:
            for storage in self._storages:
                wanted = [each for each in storage.connections if topics is None or _topic(each) in topics]
                by_id = {connection.id: _topic(connection) for connection in wanted}
                for connection, time_ns, data in self._read(storage, wanted):
                    found += 1
                    bar.update()
                    yield Message(by_id[connection.id], int(time_ns), data)
            if found != expected:
                raise ValueError(f"its index counts {expected:,} messages, and {found:,} were read")

    def _read(self, storage: Any, connections: list[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
        if not self._folder:
            return ((own, time_ns, _unpacked(data)) for own, time_ns, data in storage.messages(connections))
        # Asked for the metadata's connections, rosbags reads nothing from a file that states another QoS.
        self._folder.storages = [storage]
        return self._folder.messages(connections)

    def _open(self, resources: ExitStack) -> list[Any]:
        metadata = self.path / METADATA_FILE
        if metadata.is_file() and metadata.read_bytes().strip(b"\0 \t\r\n"):  # a power cut leaves it empty, or zeros
            self._folder = _Folder(self.path)
            self._folder.open()
            resources.callback(self._folder.close)
            self.stated_count = int(self._folder.metadata.message_count)
            if not self._folder.storages:
                raise ValueError("its metadata names no file")
            return list(self._folder.storages)
        files = [_plain(file, resources) for file in _storage_files(self.path)]
        if empty := [file for file in files[1:] if not file.stat().st_size]:
            self.notes.append(f"{empty[0].name} is empty")
        storages = [READERS[file.suffix](file) for file in files if file not in empty]
        for storage in storages:
            storage.open()
            resources.callback(storage.close)
        if self.path.is_dir():
            self.notes.append(f"its {METADATA_FILE} is empty" if metadata.exists() else f"it has no {METADATA_FILE}")
        return storages

    def _judge(self) -> None:
        """A kill costs only messages that the metadata has not yet counted. Any other loss is damage."""
        held, broken_off = self.counts.total(), any(storage.cut_short for storage in self._storages)
        if broken_off and not held:
            raise InputError(f"{self.path}: damaged: it is cut short before its first whole message")
        if broken_off and held < (self.stated_count or 0):
            raise InputError(
                f"{self.path}: damaged: it is cut short, to {held:,} of its {self.stated_count:,} messages; "
                "name its storage file to read those"
            )
        custom = self._folder.metadata.custom if self._folder else None
        self.cut_short = broken_off or (isinstance(custom, dict) and UNFINISHED in custom)
        if self.cut_short:
            self.notes.append("it is cut short: its recorder was killed, or is still running")
        if self.stated_count not in (None, held):
            self.notes.append(f"its metadata counts {self.stated_count:,} messages, and it holds {held:,}")

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (InputError, PermissionError):
            raise
        except Exception as error:  # on damaged bytes rosbags, SQLite and the decompressors raise all sorts
            cause = " ".join(str(error).split()).removesuffix("; please report issue.").rstrip(".")
            raise InputError(
                f"{self.path}: damaged or unsupported: {cause[:LONGEST_CAUSE] or type(error).__name__}"
            ) from error


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    with ExitStack() as resources:
        bag = Bag(path, resources)
        if bag.notes:
            logger.warning("%s: %s", path, "; ".join(bag.notes))
        yield bag


def _topic(connection: Connection) -> Topic:
    assert isinstance(connection.ext, ConnectionExtRosbag2)
    offers = tuple(connection.ext.offered_qos_profiles)
    return Topic(str(connection.topic), str(connection.msgtype), offers, str(connection.msgdef.data))


def _unpacked(data: bytes) -> bytes:
    """Only the metadata says that each message is compressed. No CDR begins as zstd does."""
    return zstandard.ZstdDecompressor().decompressobj().decompress(data) if data[:4] == ZSTD_MAGIC else data


def _plain(file: Path, resources: ExitStack) -> Path:
    if file.suffix != ZSTD:
        return file
    plain = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="liqnav-")), file.stem)
    with file.open("rb") as packed, plain.open("wb") as out:
        zstandard.ZstdDecompressor().copy_stream(packed, out)
    return plain


def _is_storage(file: Path) -> bool:
    return Path(file.name.removesuffix(ZSTD)).suffix in READERS and file.is_file()


def _storage_files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such bag")
    if path.is_dir():
        # A recorder that was killed while compressing leaves both forms, and only the plain one is whole.
        found = sorted(filter(_is_storage, path.iterdir()), reverse=True)
        files = {file.name.removesuffix(ZSTD): file for file in found if not file.name.startswith("._")}
        if not files:
            raise InputError(f"{path}: not a bag: it holds no {METADATA_FILE}, .mcap or .db3 file")
        return [files[name] for name in sorted(files, key=lambda name: (len(name), name))]  # _9 comes before _10
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(ROS1_MAGIC)) == ROS1_MAGIC:
                raise InputError(f"{path}: a ROS 1 bag; turn it into a ROS 2 one with rosbags-convert")
        if _is_storage(path):
            return [path]
    raise InputError(f"{path}: not a bag; name a bag's folder, or a .mcap or .db3 file")
