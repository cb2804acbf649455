"""camera/image_raw in, policy/cmd_vel out."""

import time

import numpy as np
from geometry_msgs.msg import TwistStamped
from liqnav_msgs.msg import PolicyStatus
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from liqnav_core.errors import InputError
from liqnav_core.geometry import Pixels
from liqnav_core.ros.messages import to_nanoseconds, to_twist
from liqnav_core.ros.node import SettingsNode
from liqnav_policy.pilot import Pilot
from liqnav_policy.policy_file import IMAGE_SHAPE, Policy
from liqnav_policy.settings import PolicySettings, policy_settings

NEWEST_ONLY = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class PolicyNode(SettingsNode[PolicySettings]):
    def __init__(self) -> None:
        super().__init__("policy", policy_settings())
        self._pilot = Pilot(Policy(self.settings.policy, self.settings.threads))
        self._commands = self.create_publisher(TwistStamped, "policy/cmd_vel", 10)
        self._status = self.create_publisher(PolicyStatus, "policy/status", 10)
        self.create_subscription(Image, "camera/image_raw", self._on_image, NEWEST_ONLY)
        self.get_logger().info(f"flying {self._pilot.policy.path} on {self._pilot.policy.provider}")

    def _on_image(self, image: Image) -> None:
        started = time.perf_counter()
        try:
            command = self._pilot.command(_pixels(image), to_nanoseconds(image.header.stamp))
        except InputError as error:
            self.get_logger().error(f"image skipped: {error}", throttle_duration_sec=5.0)
            return
        self._commands.publish(to_twist(command, image.header.stamp))
        elapsed, provider = time.perf_counter() - started, self._pilot.policy.provider
        self._status.publish(
            PolicyStatus(header=image.header, dt=self._pilot.dt, compute_time=elapsed, provider=provider)
        )


def _pixels(image: Image) -> Pixels:
    height, width, channels = IMAGE_SHAPE
    if (image.encoding, image.width, image.height) != ("rgb8", width, height):
        raise InputError(f"it is {image.width}x{image.height} {image.encoding}; the policy takes {width}x{height} rgb8")
    if image.step < width * channels or len(image.data) != image.step * height:
        raise InputError(f"its {len(image.data)} bytes do not make {height} rows of {width} pixels")
    return np.ndarray(IMAGE_SHAPE, np.uint8, image.data, strides=(image.step, channels, 1))
