"""Which of a bag's topics are a camera's images and depth, and their calibrations."""

from collections.abc import Collection
from typing import NamedTuple

from liqnav.bags.topic import Topic, find_topic, listing, look_up
from liqnav_core.errors import InputError
from liqnav_core.observation import DEPTH, IMAGE
from liqnav_core.ros.graph import info_topic_beside

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE = "sensor_msgs/msg/CameraInfo"


class Sources(NamedTuple):
    """What the user states of the bag. A topic that is left out is looked for."""

    commands: str
    camera: str | None = None
    camera_info: str | None = None
    depth: str | None = None
    depth_info: str | None = None
    odom: str = "odom"
    imu: str = "imu"
    fov: float | None = None  # degrees across, for want of a calibration
    grey: bool = False  # whether the policy can do without colour
    channel_order: str = "unknown"


class Stream(NamedTuple):
    pictures: Topic
    info: Topic | None


def picture_streams(topics: Collection[Topic], sources: Sources, inputs: Collection[str]) -> dict[str, Stream]:
    """The first one times the frames, so there is one even for a policy that takes no picture."""
    streams = {}
    if IMAGE in inputs or DEPTH not in inputs:
        camera = find_topic(topics, sources.camera, types=IMAGE_TYPES) if sources.camera else _only_camera(topics)
        streams[IMAGE] = Stream(camera, _info(topics, camera, sources.camera_info, info_topic_beside(camera.name)))
    if DEPTH in inputs:
        depth = find_topic(topics, sources.depth, types=IMAGE_TYPES[:1]) if sources.depth else _only_depth(topics)
        usual = f"{depth.name}/camera_info", info_topic_beside(depth.name)
        streams[DEPTH] = Stream(depth, _info(topics, depth, sources.depth_info, *usual))
    return streams


def _info(topics: Collection[Topic], pictures: Topic, given: str | None, *usual: str) -> Topic | None:
    name = given or next((found.name for each in usual if (found := look_up(topics, each))), None)
    return find_topic(topics, name, pictures.name, [INFO_TYPE]) if name else None


def _only_camera(topics: Collection[Topic]) -> Topic:
    cameras = [topic for topic in topics if topic.type in IMAGE_TYPES]
    cameras = [topic for topic in cameras if "depth" not in topic.name.lower()] or cameras
    # One camera is often recorded both raw and compressed.
    cameras = [t for t in cameras if not any(t.name == f"{raw.name}/compressed" for raw in cameras)]
    if not cameras:
        raise InputError(f"the bag has no Image or CompressedImage topic; its topics are {listing(topics)}")
    return _only(cameras, topics, "camera/image_raw", "cameras", "--camera")


def _only_depth(topics: Collection[Topic]) -> Topic:
    if not (found := [topic for topic in topics if topic.type == IMAGE_TYPES[0] and "depth" in topic.name.lower()]):
        raise InputError(f"depth is needed, and the bag has none; name it with --depth among {listing(topics)}")
    return _only(found, topics, "camera/depth", "depth topics", "--depth")


def _only(found: list[Topic], topics: Collection[Topic], usual: str, kind: str, flag: str) -> Topic:
    """Of a simulated rig's cameras, the policy's has the usual name."""
    if any(topic.name.endswith("/episode/status") for topic in topics):
        found = [topic for topic in found if topic.name.endswith(f"/{usual}")] or found
    if len(found) > 1:
        raise InputError(f"the bag has several {kind}: {listing(found)}; choose one with {flag}")
    return found[0]
