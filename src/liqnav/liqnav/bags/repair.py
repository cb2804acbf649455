"""Copies what can be read of a bag into a whole, indexed one."""

from pathlib import Path

from liqnav.bags.progress import bar_if_slow
from liqnav.bags.reader import Bag
from liqnav.bags.writer import BagWriter
from liqnav.new_folder import new_folder
from liqnav_core.errors import InputError


def repair(bag: Bag, out: Path, storage: str) -> int:
    """Returns the number of messages saved."""
    saved = 0
    with new_folder(out) as partial, bar_if_slow("copying", len(bag), " messages") as bar:
        writer = BagWriter(partial, storage)
        for topic in bag.topics:
            writer.add_topic(topic)
        for entry in bag.entries():
            bar.update()
            try:
                data = bag.read(entry)
            except InputError:
                continue
            writer.write(entry.topic, entry.time_ns, data)
            saved += 1
        writer.close()
    return saved
