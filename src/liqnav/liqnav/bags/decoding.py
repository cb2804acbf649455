"""Turns stored bytes into messages, by the bag's own definitions, or by ROS's standard ones where it has none."""

from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from liqnav.bags.reader import Message
from liqnav.bags.topic import DEFINITION_SEPARATOR, Topic
from liqnav_core.errors import InputError


def decode(message: Message) -> Any:
    topic = message.topic
    types = _types(topic.type, topic.definition)
    try:
        return types.deserialize_cdr(message.data, topic.type)
    except Exception as error:  # rosbags generates its decoders, and they raise all sorts
        raise InputError(f"a message on {topic.name} is damaged, or is no {topic.type}") from error


def can_decode(topic: Topic) -> bool:
    return topic.type in _types(topic.type, topic.definition).types


def stamp_of(decoded: Any) -> int | None:
    header = getattr(decoded, "header", None)
    return header.stamp.sec * 1_000_000_000 + header.stamp.nanosec if header else None


@cache
def _types(name: str, definition: str) -> Typestore:
    if not definition:
        return get_typestore(Stores.ROS2_HUMBLE)
    types = get_typestore(Stores.EMPTY)
    try:
        if definition.startswith(f"{DEFINITION_SEPARATOR}IDL: "):
            for part in definition.split(DEFINITION_SEPARATOR)[1:]:
                types.register(get_types_from_idl(part.split("\n", 1)[1]))
        else:
            types.register(get_types_from_msg(definition, name))
    except Exception as error:
        raise InputError(f"the bag's definition of {name} is damaged") from error
    return types
