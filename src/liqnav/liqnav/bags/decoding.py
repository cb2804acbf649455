"""Turns stored bytes into messages, by the bag's own definitions, or by ROS's standard ones where it has none."""

from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from liqnav.bags.reader import Bag, Entry
from liqnav.bags.topic import DEFINITION_SEPARATOR, Topic
from liqnav_core.errors import InputError


def decode(bag: Bag, entry: Entry) -> Any:
    topic = entry.topic
    types, data = _types(topic), bag.read(entry)
    try:
        return types.deserialize_cdr(data, topic.type)
    except Exception as error:  # rosbags generates its decoders, and they raise all sorts
        raise InputError(f"a message on {topic.name} is damaged, or is no {topic.type}") from error


def can_decode(topic: Topic) -> bool:
    try:
        _types(topic)
    except InputError:
        return False
    return True


def stamp_of(message: Any) -> int:
    """0 if it has no header."""
    header = getattr(message, "header", None)
    return header.stamp.sec * 1_000_000_000 + header.stamp.nanosec if header else 0


@cache
def _types(topic: Topic) -> Typestore:
    if topic.serialization != "cdr":
        raise InputError(f"{topic.name} is serialized as {topic.serialization!r}; liqnav reads cdr")
    if not topic.definition:
        standard = get_typestore(Stores.ROS2_HUMBLE)
        if topic.type not in standard.types:
            raise InputError(f"the bag has no definition of {topic.type}, the type of {topic.name}")
        return standard
    types = get_typestore(Stores.EMPTY)
    try:
        if topic.definition_encoding == "ros2msg":
            types.register(get_types_from_msg(topic.definition, topic.type))
        else:
            parts = (part.split("\n", 1)[1] if part.startswith("IDL: ") else part for part in _parts(topic.definition))
            types.register({name: fields for part in parts for name, fields in get_types_from_idl(part).items()})
    except Exception as error:
        raise InputError(f"the bag's definition of {topic.type}, the type of {topic.name}, is damaged") from error
    return types


def _parts(definition: str) -> list[str]:
    return [part for part in definition.split(DEFINITION_SEPARATOR) if part.strip()]
