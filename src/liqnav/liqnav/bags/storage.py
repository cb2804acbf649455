"""What the readers and writers of the two storage formats have in common."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from liqnav.bags.topic import Topic

LATEST_TIME = 2**63 - 1


class Row(NamedTuple):
    topic_id: int
    time_ns: int
    data: bytes


class StorageWriter(Protocol):
    def append(self, new_topics: dict[int, Topic], rows: Sequence[Row]) -> None:
        """Once this returns, the file is whole, and stays so if the process is killed."""

    def close(self) -> None: ...


class StorageReader(ABC):
    """`scan` reads every message once, and numbers those that are sound. `read` then fetches any of them."""

    format: str

    def __init__(self) -> None:
        self.topics: dict[int, Topic] = {}
        self.topic_ids, self.times = array("q"), array("q")
        self.damage = ""  # the first fault that cost messages
        self.cut_short = False

    @abstractmethod
    def scan(self, progress: Callable[[int], object]) -> None:
        """`progress` takes a count of bytes."""

    @abstractmethod
    def read(self, number: int) -> bytes: ...

    @abstractmethod
    def close(self) -> None: ...

    def _note_damage(self, cause: str) -> None:
        self.damage = self.damage or cause
