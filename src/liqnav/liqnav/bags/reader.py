"""Opens a bag, given its folder or one storage file, and finds out what can really be read."""

import logging
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liqnav.bags import mcap_format, sqlite_reader
from liqnav.bags.compression import ZSTD_MAGIC, ZstdError, unpack_file, unpack_message
from liqnav.bags.mcap_reader import McapReader
from liqnav.bags.metadata import METADATA_FILE, Metadata, read_metadata
from liqnav.bags.progress import bar_if_slow
from liqnav.bags.storage import StorageReader
from liqnav.bags.topic import Topic
from liqnav_core.errors import InputError

STORAGE_NAME = re.compile(r".+\.(mcap|db3)(\.zstd)?")
ROS1_MAGIC = b"#ROSBAG"
INDEX = np.dtype([("time_ns", "i8"), ("topic", "i4"), ("file", "i4"), ("number", "i8")])

logger = logging.getLogger(__name__)


class Entry(NamedTuple):
    """Where a message is."""

    time_ns: int  # when it was received
    topic: Topic
    file: int
    number: int


class Bag:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path = path
        self.damage: list[str] = []  # faults that cost messages
        self.notes: list[str] = []  # those that did not, as far as anyone can tell
        self.topics: list[Topic] = []
        self.metadata = self._read_metadata()
        self.files = self._find_files()
        with bar_if_slow("reading", sum(file.stat().st_size for file in self.files), "B") as bar:
            self._storages = [self._open(file, resources, bar.update) for file in self.files]
        self.storage = next((storage.format for storage in self._storages if storage), "")
        index = np.concatenate([self._index_of(number) for number in range(len(self.files))])
        self._index = index[np.argsort(index["time_ns"], kind="stable")]
        if self.metadata:
            self._compare_with(self.metadata)
        self.counts = dict(zip(self.topics, np.bincount(index["topic"], minlength=len(self.topics)).tolist(), strict=True))

    def __len__(self) -> int:
        return len(self._index)

    @property
    def span(self) -> tuple[int, int]:
        """The first and last times of receipt."""
        times = self._index["time_ns"]
        return (int(times[0]), int(times[-1])) if len(times) else (0, 0)

    def entries(self, topics: Collection[Topic] | None = None) -> Iterator[Entry]:
        """In the order of receipt."""
        wanted = [number for number, topic in enumerate(self.topics) if topics is None or topic in topics]
        for row in self._index[np.isin(self._index["topic"], wanted)]:
            time_ns, topic, file, number = row.item()
            yield Entry(time_ns, self.topics[topic], file, number)

    def read(self, entry: Entry) -> bytes:
        storage = self._storages[entry.file]
        assert storage is not None
        try:
            return unpack_message(storage.read(entry.number))
        except (ZstdError, ValueError, MemoryError) as error:
            raise InputError(f"{self.files[entry.file]}: a message on {entry.topic.name} is damaged ({error})") from error

    def _read_metadata(self) -> Metadata | None:
        if not self.path.is_dir():
            return None
        if not (self.path / METADATA_FILE).is_file():
            self.notes.append(f"it has no {METADATA_FILE}")
            return None
        metadata = read_metadata(self.path / METADATA_FILE)
        if metadata is None:
            self.damage.append(f"its {METADATA_FILE} is damaged")
        return metadata

    def _find_files(self) -> list[Path]:
        if not self.path.exists():
            raise InputError(f"{self.path}: no such bag")
        if not self.path.is_dir():
            return [self.path]
        present = {file.name for file in self.path.iterdir() if file.is_file()}
        if self.metadata:
            names = [name for name in self.metadata.files if name in present]
            self.damage += [f"its file {name!r} is missing" for name in self.metadata.files if name not in present]
        else:
            # A recorder that was killed while compressing leaves a file in both forms.
            names = [name for name in present if STORAGE_NAME.fullmatch(name)]
            names = [name for name in names if not (name.endswith(".zstd") and Path(name).stem in present)]
            names.sort(key=lambda name: (len(name), name))  # _9 comes before _10
        if not names and not self.damage:
            raise InputError(f"{self.path}: not a bag: it holds no .mcap or .db3 file")
        if not names:
            raise InputError(f"{self.path}: {self.damage[0]}")
        return [self.path / name for name in names]

    def _open(self, file: Path, resources: ExitStack, progress: Callable[[int], object]) -> StorageReader | None:
        scratch = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="liqnav-")))
        plain, fault = file, ""
        if _first_bytes(file).startswith(ZSTD_MAGIC):
            plain = scratch / "unpacked"
            fault = unpack_file(file, plain)
        start = _first_bytes(plain)
        storage: StorageReader | None = None
        if start.startswith(mcap_format.MAGIC):
            storage = McapReader(plain)
        elif start.startswith(sqlite_reader.MAGIC):
            storage = sqlite_reader.SqliteReader(plain, scratch)
        elif start.startswith(ROS1_MAGIC):
            raise InputError(f"{file}: a ROS 1 bag; turn it into a ROS 2 one with rosbags-convert")
        else:
            fault = fault or ("it is neither an MCAP file nor an SQLite one" if start else "it is empty")
        if storage:
            growth = plain.stat().st_size / file.stat().st_size
            resources.enter_context(closing(storage)).scan(lambda size: progress(round(size / growth)))
            fault = fault or storage.damage
            if storage.cut_short:
                self.notes.append(self._about(file, "it is cut short, as when a recorder is killed"))
        if fault:
            self.damage.append(self._about(file, fault))
        return storage

    def _index_of(self, file: int) -> np.ndarray:
        storage = self._storages[file]
        if storage is None:
            return np.empty(0, INDEX)
        numbers = {topic_id: self._topic_number(topic) for topic_id, topic in storage.topics.items()}
        index = np.empty(len(storage.times), INDEX)
        index["time_ns"], index["file"], index["number"] = storage.times, file, np.arange(len(index))
        index["topic"] = np.fromiter((numbers.get(topic_id, -1) for topic_id in storage.topic_ids), "i4", len(index))
        if strays := np.count_nonzero(index["topic"] < 0):
            self.damage.append(self._about(self.files[file], f"{strays:,} messages belong to no topic"))
        return index[index["topic"] >= 0]

    def _topic_number(self, topic: Topic) -> int:
        """Files and metadata may disagree on a topic's QoS, which makes rosbags read none of its messages."""
        for number, known in enumerate(self.topics):
            if (known.name, known.type) == (topic.name, topic.type):
                self.topics[number] = replace(known, offers=known.offers or topic.offers)
                return number
        self.topics.append(topic)
        return len(self.topics) - 1

    def _compare_with(self, metadata: Metadata) -> None:
        for topic in metadata.topics:
            self._topic_number(topic)
        if metadata.messages != len(self):
            faults = self.damage if metadata.messages > len(self) else self.notes
            faults.append(f"its metadata counts {metadata.messages:,} messages, and {len(self):,} were read")

    def _about(self, file: Path, fault: str) -> str:
        return fault if file == self.path else f"{file.name}: {fault}"


@contextmanager
def open_bag(path: Path, accept_damage: bool = False) -> Iterator[Bag]:
    with ExitStack() as resources:
        bag = Bag(path, resources)
        faults = " ".join("; ".join(bag.damage + bag.notes).split())  # one line, whatever a damaged name holds
        if not len(bag) and (bag.damage or (bag.notes and not bag.topics)):
            raise InputError(f"{path}: no message can be read: {faults}")
        if bag.damage and not accept_damage:
            raise InputError(f"{path}: {faults}; `liqnav bag repair` saves the {len(bag):,} messages that remain")
        if faults:
            logger.warning("%s: %s", path, faults)
        yield bag


def _first_bytes(file: Path) -> bytes:
    if not file.is_file():
        raise InputError(f"{file}: not a bag: it is not a plain file")
    with file.open("rb") as stream:
        return stream.read(16)
