"""A bag's metadata.yaml. rosbags writes one only on closing, and too slowly to do so several times a second."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from liqnav.bags.topic import Topic

METADATA_FILE = "metadata.yaml"
ROOT_KEY = "rosbag2_bagfile_information"
VERSION = 8  # Humble cannot parse the QoS of version 9
UNFINISHED = "liqnav_unfinished"  # a key of custom_data, until the recorder closes the bag

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def topic_entry(topic: Topic, offers: str) -> dict[str, str]:
    return {
        "name": topic.name,
        "type": topic.type,
        "serialization_format": "cdr",
        "offered_qos_profiles": offers,
        "type_description_hash": "",
    }


def describe_bag(
    file: Path,
    storage: str,
    entries: Mapping[Topic, dict[str, str]],
    counts: Mapping[Topic, int],
    span: tuple[int, int],
    finished: bool,
) -> dict[str, Any]:
    """Of a bag with one storage file. `span` is its first and last time."""

    def extent() -> dict[str, object]:  # made afresh, or YAML would write the second as an alias
        times = {"starting_time": {"nanoseconds_since_epoch": span[0]}, "duration": {"nanoseconds": span[1] - span[0]}}
        return {**times, "message_count": sum(counts.values())}

    return {
        "version": VERSION,
        "storage_identifier": storage,
        **extent(),
        "topics_with_message_count": [
            {"topic_metadata": entry, "message_count": counts[topic]} for topic, entry in entries.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [file.name],
        "files": [{"path": file.name, **extent()}],
        "custom_data": {} if finished else {UNFINISHED: "true"},
        "ros_distro": "",
    }


def as_yaml(content: Mapping[str, Any]) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def write_metadata(folder: Path, description: Mapping[str, Any]) -> None:
    partial = folder / f".{METADATA_FILE}.partial"
    partial.write_text(as_yaml({ROOT_KEY: description}), "utf-8")
    partial.replace(folder / METADATA_FILE)


def topics_heard(folder: Path) -> set[str]:
    """Those that a running recorder has written so far."""
    if not (folder / METADATA_FILE).exists():
        return set()
    entries = yaml.safe_load((folder / METADATA_FILE).read_bytes())[ROOT_KEY]["topics_with_message_count"]
    return {entry["topic_metadata"]["name"] for entry in entries}
