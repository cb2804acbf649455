"""Records topics as they are serialized, from whenever their publishers appear."""

import functools
import logging
import math
import time
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.validate_full_topic_name import validate_full_topic_name

from liqnav.bags.progress import bar_if_slow
from liqnav.bags.spool import Spool
from liqnav.bags.topic import Topic
from liqnav.bags.writer import BagWriter
from liqnav.ros.bag_node import bag_node
from liqnav.ros.bag_types import definition_of, message_class, profile_for, to_offer
from liqnav_core.errors import InputError

DISCOVERY_INTERVAL = 0.1  # s
SPIN_TIMEOUT = 0.02  # s; always the same, or the executor starts over, and a busy topic starves those after it
EMPTY_TAKE_PAUSE = 0.001  # s
LONGEST_DRAIN = 1.0  # s

logger = logging.getLogger(__name__)


class Recording(NamedTuple):
    counts: dict[str, int]  # by topic
    dropped: int  # because the disk fell behind


class _Subscriptions:
    def __init__(self, node: Node, names: Collection[str] | None, spool: Spool) -> None:
        self._node, self._names, self._spool = node, names, spool
        self._subscriptions: dict[str, Any] = {}
        self._topics: dict[str, Topic] = {}
        self._unknown_types: set[str] = set()

    def discover(self) -> None:
        for name, _ in self._node.get_topic_names_and_types():
            if "/_" not in name if self._names is None else name in self._names:  # an underscore hides a topic
                self._follow(name)

    def _follow(self, name: str) -> None:
        publishers, known = self._node.get_publishers_info_by_topic(name), self._topics.get(name)
        kinds = [publisher.topic_type for publisher in publishers]
        if not kinds:
            return
        kind = known.type if known and known.type in kinds else kinds[0]
        if kind in self._unknown_types:
            return
        if not message_class(kind):
            self._unknown_types.add(kind)
            logger.warning("%s is not recorded: its type %s is not installed", name, kind)
            return
        offers = tuple(to_offer(publisher.qos_profile) for publisher in publishers if publisher.topic_type == kind)
        if known and known.type == kind:
            # A subscription is replaced only if it asks more than a new publisher gives, since that can lose messages.
            topic = Topic(name, kind, tuple(dict.fromkeys(known.offers + offers)), known.definition)
            asked, given = self._subscriptions[name].qos_profile, profile_for(topic.offers)
            if asked.reliability >= given.reliability and asked.durability >= given.durability:  # lower is stricter
                self._topics[name] = topic
                return
        else:
            topic = Topic(name, kind, offers, definition_of(kind))
        self._subscribe(topic, profile_for(topic.offers))

    def _subscribe(self, topic: Topic, profile: QoSProfile) -> None:
        name = topic.name
        if name in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions[name])
        self._topics[name] = topic
        kind, callback = message_class(topic.type), functools.partial(self._take, name)
        self._subscriptions[name] = self._node.create_subscription(kind, name, callback, profile, raw=True)

    def _take(self, name: str, data: bytes) -> None:
        """A raw subscription can be ready again and again with no bytes at all, which no real message is."""
        if data:
            self._spool.put(self._topics[name], time.time_ns(), data)
        else:
            time.sleep(EMPTY_TAKE_PAUSE)


def record(folder: Path, names: Collection[str] | None, storage: str, seconds: float | None, quiet: bool) -> Recording:
    """Records these absolute names, or every topic if there are none, until a signal or for so many seconds."""
    for name in names or ():
        try:
            validate_full_topic_name(name)
        except InvalidTopicNameException as error:
            raise InputError(f"{name!r} is no topic name: {str(error).splitlines()[0].rstrip(':')}") from error
    with bag_node("recorder") as (node, stop):
        writer, executor = BagWriter(folder, storage), SingleThreadedExecutor()
        executor.add_node(node)
        with closing(Spool(writer)) as spool, bar_if_slow("recording", None, " messages", shown=not quiet) as bar:
            subscriptions = _Subscriptions(node, names, spool)
            end = time.monotonic() + (seconds or math.inf)
            while not stop and time.monotonic() < end:
                subscriptions.discover()
                spool.check()
                bar.update(spool.taken - bar.n)
                pause = min(time.monotonic() + DISCOVERY_INTERVAL, end)
                while not stop and time.monotonic() < pause:
                    executor.spin_once(SPIN_TIMEOUT)
            _drain(executor, spool)
    counts = dict.fromkeys(names or (), 0)
    for topic, count in writer.counts.items():
        counts[topic.name] = counts.get(topic.name, 0) + count
    return Recording(counts, spool.dropped)


def _drain(executor: SingleThreadedExecutor, spool: Spool) -> None:
    """Take what has arrived and still waits. A spin may serve something else, so one idle spin is not the end."""
    end, idle = time.monotonic() + LONGEST_DRAIN, 0
    while idle < 3 and time.monotonic() < end:
        taken = spool.taken
        executor.spin_once(0)
        idle = idle + 1 if spool.taken == taken else 0
