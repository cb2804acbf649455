"""Whatever the policy declares in, policy/cmd_vel out."""

import array
import gc
import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import TwistStamped
from liqnav_msgs.msg import PolicyStatus
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Imu
from std_msgs.msg import Header, String

from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER, Command
from liqnav_core.observation import DEPTH, GOAL, IMAGE, IMU, PLACE, Observation
from liqnav_core.ros.messages import to_nanoseconds, to_twist
from liqnav_core.ros.node import SettingsNode
from liqnav_policy.navigation.navigator import Depth
from liqnav_policy.pairing import Pairing
from liqnav_policy.pilot import Pilot
from liqnav_policy.python_policy import load_policy
from liqnav_policy.readings import Readings, check_fed_by_topics
from liqnav_policy.ros.goals import Goals
from liqnav_policy.ros.pictures import NEWEST_ONLY, Pictures
from liqnav_policy.ros.places import Places
from liqnav_policy.settings import PolicySettings, policy_settings

EVERY_READING = QoSProfile(depth=2000, reliability=ReliabilityPolicy.BEST_EFFORT)
REVIEW_INTERVAL, MATCH_INTERVAL = 5.0, 0.2  # s


class PolicyNode(SettingsNode[PolicySettings]):
    def __init__(self) -> None:
        super().__init__("policy", policy_settings())
        settings = self.settings
        policy = load_policy(settings.policy, settings.threads, settings.provider)
        check_fed_by_topics(policy.name, policy.inputs)
        self._pilot = Pilot(policy, settings.target_size, settings.velocity_scale)
        self._readings = Readings(policy.inputs, policy.declared.places, settings.imu_frame, goals=False)
        if (settings.map or settings.simulated_map) and GOAL not in policy.inputs:
            raise InputError(f"map: {policy.name} takes no goal, so it cannot follow a route")
        self._goals = Goals(self, self._answer) if GOAL in policy.inputs else None
        self._places = Places(self, self._pilot, self._answer) if PLACE in policy.inputs and not self._goals else None
        self._commands = self.create_publisher(TwistStamped, "policy/cmd_vel", 10)
        self._status = self.create_publisher(PolicyStatus, "policy/status", 10)
        names = [name for name in (IMAGE, DEPTH) if name in policy.inputs]
        self._cameras = {
            name: Pictures(self, name, settings, policy.declared.camera, self._on_picture) for name in names
        }
        self._pairing = Pairing[Any](names)
        self._frame: tuple[Header, dict[str, Any]] | None = None  # the newest that has not been answered
        self._awaited, self._warnings = "", list[str]()
        self._heard, self._has_paired = set[str](), False  # since the last review
        self._subscribe(policy.inputs)
        self.every(REVIEW_INTERVAL, self._review)
        self.get_logger().info(f"flying {policy.name} on {policy.provider}")
        cv2.setNumThreads(0)  # waking its threads takes longer than its work here
        gc.freeze()  # so that no collection walks every imported object in the middle of a frame

    @property
    def _is_simulated(self) -> bool:
        return self.get_clock().ros_time_is_active

    def _subscribe(self, inputs: tuple[str, ...]) -> None:
        settings, readings = self.settings, self._readings
        for camera in self._cameras.values() if settings.reliable else ():
            self.every(MATCH_INTERVAL, camera.match_reliability)
        if readings.needs_odometry:
            self._listen(Odometry, settings.odom, EVERY_READING, self._on_odometry)
        if IMU in inputs:
            self._listen(Imu, settings.imu, EVERY_READING, lambda m: readings.add_imu(m, self._stamp_of(m)))
        if PLACE in inputs and not self._places:
            self._listen(String, "goal_place", 10, lambda message: readings.set_place(message.data))
        if self._cameras:
            return
        if self._is_simulated:  # a simulator in lockstep waits for an answer to each of its frames
            self.create_subscription(
                CameraInfo, settings.info_topic, lambda m: self._on_frame(m.header, {}), NEWEST_ONLY
            )
        else:
            self.every(
                1 / settings.blind_rate, lambda: self._on_frame(Header(stamp=self.get_clock().now().to_msg()), {})
            )

    def _listen(self, kind: Any, topic: str, quality: QoSProfile | int, note: Callable[[Any], None]) -> None:
        def heard(message: Any) -> None:
            try:
                note(message)
            except InputError as error:
                self.get_logger().error(f"{topic}: {error}", throttle_duration_sec=5.0)
            self._answer()

        self.create_subscription(kind, topic, heard, quality)

    def _stamp_of(self, message: Any) -> int:
        stamp = to_nanoseconds(message.header.stamp)
        return stamp if stamp or self._is_simulated else self.get_clock().now().nanoseconds

    def _on_odometry(self, message: Odometry) -> None:
        motion = self._readings.add_odometry(message, stamp := self._stamp_of(message))
        if motion and self._goals:
            self._goals.note_odometry(motion, stamp)

    def _on_picture(self, name: str, message: Any) -> None:
        self._heard.add(name)
        if paired := self._pairing.add(name, to_nanoseconds(message.header.stamp), message):
            self._has_paired = True
            self._on_frame(next(iter(paired.values())).header, paired)

    def _on_frame(self, header: Header, pictures: dict[str, Any]) -> None:
        self._frame = header, pictures
        self._answer()

    def _answer(self) -> None:
        if not self._frame:
            return
        (header, pictures), started = self._frame, time.perf_counter()
        self._awaited = self._readings.awaited(stamp := to_nanoseconds(header.stamp), self._is_simulated)
        self._awaited = self._awaited or (trips.awaited(stamp) if (trips := self._goals or self._places) else "")
        if self._awaited:
            return
        self._frame, cameras = None, self._cameras.values()
        try:
            seen = {name: self._cameras[name].seen(message) for name, message in pictures.items()}
            command = self._command(seen | self._readings.at(stamp), stamp)
        except InputError as error:
            self.get_logger().error(f"{'image' if pictures else 'frame'} skipped: {error}", throttle_duration_sec=5.0)
            return
        if not self._is_simulated:
            if [camera for camera in cameras if camera.publishers.has_newcomer()]:
                self.destroy_publisher(self._commands)  # the guard takes a new publisher of commands for a restart
                self._commands = self.create_publisher(TwistStamped, "policy/cmd_vel", 10)
            if not all(camera.watch.has_changed for camera in cameras):
                return
        self._commands.publish(to_twist(command or HOVER, header.stamp))
        if command:
            self._report(header, time.perf_counter() - started)

    def _command(self, observation: Observation, stamp_ns: int) -> Command | None:
        """None while there is nowhere to fly."""
        if self._places:
            return self._places.command(observation, stamp_ns)
        if self._goals:
            motion, camera = self._readings.motion_at(stamp_ns), DEPTH in observation and self._cameras[DEPTH].camera
            aim = self._goals.aim(motion, stamp_ns, Depth(observation[DEPTH], camera) if camera else None)
            if aim is None:
                self._pilot.forget()
                return None
            observation[GOAL] = motion.level.to_local(aim).astype(np.float32)
        return self._pilot.command(observation, stamp_ns)

    def _report(self, header: Header, seconds: float) -> None:
        pilot = self._pilot
        status = PolicyStatus(
            header=header,
            dt=pilot.dt,
            compute_time=seconds,
            provider=pilot.policy.provider,
            policy_sha256=pilot.policy.sha256,
            state=array.array("f", np.asarray(pilot.state_before).tobytes() if pilot.policy.sha256 else b""),
            calibrated=all(camera.rectifier.calibration for camera in self._cameras.values()),
            target_size=self.settings.target_size,
            velocity_scale=self.settings.velocity_scale,
        )
        self._status.publish(status)

    def _review(self) -> None:
        """Says once what keeps it from flying well."""
        warnings = [text for camera in self._cameras.values() for text in camera.review()]
        warnings += [f"not flying: waiting for {self._awaited}"] * bool(self._awaited and self._frame)
        if len(self._heard) > 1 and not self._has_paired:
            warnings.append("not flying: the images' and the depth's stamps do not match")
        self._heard, self._has_paired = set(), False
        for text in warnings:
            if text not in self._warnings:
                self.get_logger().warning(text)
        self._warnings = warnings
