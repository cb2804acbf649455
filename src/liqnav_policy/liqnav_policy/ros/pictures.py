"""The policy node's subscription to one camera: its images or its depth, and their calibration."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from liqnav_core.camera import Camera
from liqnav_core.errors import InputError
from liqnav_core.observation import IMAGE
from liqnav_core.ros.graph import info_topic_beside
from liqnav_core.ros.messages import to_nanoseconds
from liqnav_policy.camera_watch import CameraWatch
from liqnav_policy.images import decode, decode_depth
from liqnav_policy.pairing import describes_depth
from liqnav_policy.rectifier import LEAST_COVERAGE, Rectifier
from liqnav_policy.ros.publishers import PublisherWatch
from liqnav_policy.settings import PolicySettings

NEWEST_ONLY = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
LEAST_SHARE_OF_FRAMES = 0.7


class Pictures:
    def __init__(
        self, node: Node, name: str, settings: PolicySettings, camera: Camera | None, take: Callable[[str, Any], None]
    ) -> None:
        self._node, self._name, self._take = node, name, take
        self.rectifier, self.watch = Rectifier(camera, settings.fov), CameraWatch(settings.needs_colour)
        self._declared, self._order = camera, settings.channel_order
        self._beside: CameraInfo | None = None
        if name == IMAGE:
            topic, info = settings.camera, settings.info_topic
        else:
            topic, info = settings.depth, settings.depth_info or f"{settings.depth}/camera_info"
            if not settings.depth_info:
                node.create_subscription(CameraInfo, info_topic_beside(topic), self._on_info_beside, NEWEST_ONLY)
        self._infos = node.create_subscription(CameraInfo, info, self._on_info, NEWEST_ONLY)
        kind = CompressedImage if name == IMAGE and settings.takes_compressed else Image
        self._topic, self._pictures = topic, node.create_subscription(kind, topic, self._on_picture, NEWEST_ONLY)
        self.publishers = PublisherWatch(node, self._pictures.topic_name)
        self._has_come = self.is_unstamped = self._has_own_info = False
        self._infos_heard = self._pictures_heard = 0  # since the last review

    @property
    def camera(self) -> Camera | None:
        """Of what `seen` returns, if that is known."""
        return self._declared or (self.rectifier.calibration.camera if self.rectifier.calibration else None)

    def match_reliability(self) -> None:
        """Reliable where the camera allows: a large frame overflows a small socket, and is then sent again."""
        node, pictures = self._node, self._pictures
        offers = {camera.qos_profile.reliability for camera in node.get_publishers_info_by_topic(pictures.topic_name)}
        wanted = ReliabilityPolicy.RELIABLE if offers == {ReliabilityPolicy.RELIABLE} else ReliabilityPolicy.BEST_EFFORT
        if offers and wanted != pictures.qos_profile.reliability:
            node.destroy_subscription(pictures)
            quality = QoSProfile(depth=1, reliability=wanted)
            self._pictures = node.create_subscription(pictures.msg_type, self._topic, self._on_picture, quality)

    def seen(self, message: Any) -> Any:
        """As the policy's own camera would have it."""
        picture = self.rectifier.rectify(decode(message, self._order) if self._name == IMAGE else decode_depth(message))
        if not self._node.get_clock().ros_time_is_active:
            self.watch.check(message.data, picture, time.monotonic())
        return picture

    def review(self) -> list[str]:
        """What is wrong with the camera."""
        coverage, topic = self.rectifier.coverage, self._pictures.topic_name
        found = {
            f"no {self._name} has come on {topic}; check its name, `compressed` and ROS_DOMAIN_ID": not self._has_come,
            f"not flying: no calibration on {self._infos.topic_name}; publish one, or state the camera's `fov`": (
                self._has_come and not self.rectifier.is_ready
            ),
            f"the camera fills only {coverage:.0%} of the policy's view": coverage < LEAST_COVERAGE,
            "many frames are lost: this CPU is too slow, or run `sudo sysctl net.core.rmem_max=33554432`": (
                0 < self._pictures_heard < LEAST_SHARE_OF_FRAMES * self._infos_heard - 2
            ),
            "the images have no stamps, so δt follows their arrival": self.is_unstamped,
        }
        self._infos_heard = self._pictures_heard = 0
        return [text for text, applies in found.items() if applies]

    def _on_info(self, info: CameraInfo) -> None:
        self._infos_heard, self._has_own_info = self._infos_heard + 1, True
        self._calibrate(info)

    def _on_info_beside(self, info: CameraInfo) -> None:
        self._beside = info

    def _calibrate(self, info: CameraInfo) -> None:
        try:
            self.rectifier.calibrate(info, self._pictures.topic_name)
        except InputError as error:
            self._node.get_logger().error(f"{error}; it is not used", throttle_duration_sec=5.0)

    def _on_picture(self, message: Image | CompressedImage) -> None:
        self._has_come, self._pictures_heard, beside = True, self._pictures_heard + 1, self._beside
        if beside and not self._has_own_info and describes_depth(beside.header.frame_id, message.header.frame_id):
            self._calibrate(beside)
        if not self.rectifier.is_ready:
            return  # its CameraInfo may be just behind it; if not, the review says so
        clock = self._node.get_clock()
        self.is_unstamped = not (to_nanoseconds(message.header.stamp) or clock.ros_time_is_active)
        if self.is_unstamped:
            message.header.stamp = clock.now().to_msg()
        self._take(self._name, message)
