"""What a bag stores about a topic, and how one is found by name."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from rosbags.interfaces import Qos

from liqnav_core.errors import InputError

DEFINITION_SEPARATOR = "=" * 80 + "\n"
MOST_NAMES_SHOWN = 12


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    offers: tuple[Qos, ...] = field(default=(), compare=False)  # one for each publisher
    definition: str = field(default="", compare=False)  # of the type and of those inside it; older bags have none


def absolute(name: str) -> str:
    return "/" + name.lstrip("/")


def listing(topics: Iterable[Topic]) -> str:
    names = sorted({topic.name for topic in topics})
    return ", ".join(names[:MOST_NAMES_SHOWN]) + ", ..." * (len(names) > MOST_NAMES_SHOWN) or "none"


def look_up(topics: Iterable[Topic], name: str, near: str = "/") -> Topic | None:
    """A relative name is sought in each namespace that holds the topic `near`, from the innermost outwards."""
    by_name = {absolute(topic.name): topic for topic in topics}
    parts = absolute(near).split("/")
    names = [name] if name.startswith("/") else ["/".join([*parts[:end], name]) for end in range(len(parts) - 1, 0, -1)]
    return next((by_name[name] for name in names if name in by_name), None)


def find_topic(topics: Collection[Topic], name: str, near: str = "/", types: Collection[str] = ()) -> Topic:
    """Failing `look_up`, a relative name may be in any namespace, if only one has it."""
    topic = look_up(topics, name, near)
    if topic is None:
        found = [] if name.startswith("/") else [topic for topic in topics if topic.name.endswith(f"/{name}")]
        if len(found) > 1:
            raise InputError(f"{name} may mean any of {listing(found)}; give its full name")
        if not found:
            raise InputError(f"the bag has no topic {name}; its topics are {listing(topics)}")
        topic = found[0]
    if types and topic.type not in types:
        raise InputError(f"{topic.name} carries {topic.type}, not {' or '.join(types)}")
    return topic
