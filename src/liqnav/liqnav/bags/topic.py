"""What a bag stores about a topic."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from rosbags.interfaces import Qos
from rosbags.rosbag2 import ReaderError
from rosbags.rosbag2.metadata import dump_qos_v8, parse_qos

from liqnav_core.errors import InputError

DEFINITION_SEPARATOR = "=" * 80 + "\n"
MOST_NAMES_SHOWN = 12


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    offers: tuple[Qos, ...] = ()  # one for each publisher
    definition: str = ""  # of the type and of those inside it; older bags have none
    definition_encoding: str = "ros2msg"
    serialization: str = "cdr"

    @property
    def offers_text(self) -> str:
        return dump_qos_v8(list(self.offers))


def parse_offers(stored: Any) -> tuple[Qos, ...]:
    """Unreadable QoS is no reason to give up the messages."""
    try:
        return tuple(parse_qos(stored))
    except (ReaderError, AttributeError, LookupError, TypeError, ValueError):
        return ()


def absolute(name: str) -> str:
    return "/" + name.lstrip("/")


def listing(topics: Iterable[Topic]) -> str:
    names = sorted({topic.name for topic in topics})
    return ", ".join(names[:MOST_NAMES_SHOWN]) + ", ..." * (len(names) > MOST_NAMES_SHOWN) or "none"


def find_topic(topics: Collection[Topic], name: str) -> Topic:
    for topic in topics:
        if absolute(topic.name) == absolute(name):
            return topic
    raise InputError(f"the bag has no topic {absolute(name)}; its topics are {listing(topics)}")
