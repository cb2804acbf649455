"""liqnav bag play"""

import logging
from argparse import Namespace

from liqnav.bags.reader import Bag, open_bag
from liqnav.bags.topic import Topic, find_topic
from liqnav.cli.result import Result
from liqnav.ros.restart import restart_in_workspace
from liqnav_core.errors import InputError

logger = logging.getLogger(__name__)


def run(arguments: Namespace) -> Result:
    restart_in_workspace(arguments.command_line)
    from liqnav.ros.player import play

    with open_bag(arguments.bag) as bag:
        topics = _chosen(bag, arguments.topics) if arguments.topics else bag.topics
        published = play(bag, topics, arguments.rate, arguments.loop, arguments.clock)
    return Result({"bag": str(bag.path.absolute()), "messages": published}, f"played {published:,} messages")


def _chosen(bag: Bag, names: list[str]) -> set[Topic]:
    """One name that is found will do: a launch file asks for a CameraInfo that a bag need not have."""
    topics, faults = set(), []
    for name in names:
        try:
            topics.add(find_topic(bag.topics, name))
        except InputError as error:
            faults.append(error)
    if not topics:
        raise faults[0]
    for fault in faults:
        logger.warning("%s", fault)
    return topics
