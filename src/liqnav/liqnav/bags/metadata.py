"""A bag's metadata.yaml."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import yaml

from liqnav.bags.topic import Topic, parse_offers
from liqnav_core.errors import InputError

METADATA_FILE = "metadata.yaml"
ROOT_KEY = "rosbag2_bagfile_information"
VERSION_WRITTEN = 8  # Humble cannot parse the QoS of version 9
LATEST_VERSION_READ = 9

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # a recorder writes the file several times a second


class Metadata(NamedTuple):
    files: list[str]
    messages: int
    topics: list[Topic]


def read_metadata(path: Path) -> Metadata | None:
    """None if the file is damaged."""
    try:
        stored = yaml.safe_load(path.read_bytes())[ROOT_KEY]
        version, storage = int(stored["version"]), str(stored["storage_identifier"])
        compression = stored.get("compression_format")
        topics = [entry["topic_metadata"] for entry in stored["topics_with_message_count"]]
        metadata = Metadata(
            [PurePosixPath(name).name for name in stored["relative_file_paths"]],  # before version 4 they had a folder
            int(stored["message_count"]),
            [Topic(str(t["name"]), str(t["type"]), parse_offers(t.get("offered_qos_profiles"))) for t in topics],
        )
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError):
        return None
    if version > LATEST_VERSION_READ:
        raise InputError(f"{path}: rosbag2 version {version}; this liqnav reads up to version {LATEST_VERSION_READ}")
    if storage not in ("mcap", "sqlite3", ""):
        raise InputError(f"{path}: its storage is {storage!r}; liqnav reads mcap and sqlite3")
    if compression and compression != "zstd":
        raise InputError(f"{path}: its compression is {compression!r}; liqnav reads zstd")
    return metadata


def topic_entry(topic: Topic) -> dict[str, str]:
    return {
        "name": topic.name,
        "type": topic.type,
        "serialization_format": topic.serialization,
        "offered_qos_profiles": topic.offers_text,
        "type_description_hash": "",
    }


def write_metadata(
    file: Path, storage: str, entries: Mapping[int, dict[str, str]], counts: Mapping[int, int], span: tuple[int, ...]
) -> None:
    """Describe a bag of one storage file. `entries` and `counts` are by topic id; `span` is its first and last time."""

    def extent() -> dict[str, object]:  # made afresh, or YAML would write the second as an alias
        first, last = span or (0, 0)
        times = {"starting_time": {"nanoseconds_since_epoch": first}, "duration": {"nanoseconds": last - first}}
        return {**times, "message_count": sum(counts.values())}

    content = {
        "version": VERSION_WRITTEN,
        "storage_identifier": storage,
        **extent(),
        "topics_with_message_count": [
            {"topic_metadata": entry, "message_count": counts[topic_id]} for topic_id, entry in entries.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [file.name],
        "files": [{"path": file.name, **extent()}],
        "custom_data": {},
        "ros_distro": "",
    }
    partial = file.with_name(f".{METADATA_FILE}.partial")
    partial.write_text(yaml.dump({ROOT_KEY: content}, Dumper=_Dumper, sort_keys=False, allow_unicode=True), "utf-8")
    partial.replace(file.with_name(METADATA_FILE))
