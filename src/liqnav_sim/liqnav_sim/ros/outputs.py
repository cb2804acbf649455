"""Everything that the simulator publishes. What costs time is made only while something listens."""

from collections import deque
from collections.abc import Iterable

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseStamped
from liqnav_msgs.msg import Checkpoint, EpisodeStatus, HikeStatus
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, Imu
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from liqnav_core.camera import OPTICAL_FROM_FLU
from liqnav_core.geometry import COMMAND_FRAME, Vector3
from liqnav_core.observation import GOAL, IMAGE, NEAR_ZERO, PLACE, topics_of
from liqnav_core.ros.messages import to_stamp
from liqnav_sim.ros.messages import (
    BODY_FRAME,
    ODOMETRY_FRAME,
    TRUE_FRAME,
    to_camera_info,
    to_image,
    to_imu,
    to_odometry,
    to_transform,
    xyzw,
)
from liqnav_sim.sensors.camera import MountedCamera
from liqnav_sim.timing import tick_nanoseconds
from liqnav_sim.world import World

LATEST_FOR_LATECOMERS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
BACKLOG = 1000  # lockstep runs many times faster than real time
GOALS_REMEMBERED = 100


class Outputs:
    """Publishers are reliable, which serves reliable and best-effort subscribers alike."""

    def __init__(self, node: Node, world: World) -> None:
        self._world, rig = world, world.rig
        self._clock = node.create_publisher(Clock, "/clock", 10)
        # Under PX4 or ArduPilot, the vehicle node publishes their estimate.
        self._odometry = None if world.settings.has_companion else node.create_publisher(Odometry, "odom", BACKLOG)
        self._truth = node.create_publisher(Odometry, "ground_truth/odom", BACKLOG)
        self._imu = node.create_publisher(Imu, "imu", 2 * BACKLOG) if rig.imu else None
        self._pictures = {name: node.create_publisher(Image, topics_of(name)[0], 5) for name in rig.pictures}
        # camera/camera_info marks each frame, even on a rig that has only depth.
        self._infos = {
            name: node.create_publisher(CameraInfo, topics_of(name)[1], 5) for name in {IMAGE, *rig.pictures}
        }
        tells_place = PLACE in world.settings.needs.split() or world.task.place_names
        self._goal = node.create_publisher(PoseStamped, "goal_pose", 10)
        self._place = node.create_publisher(String, "goal_place", 10) if tells_place else None
        self._hike = node.create_publisher(HikeStatus, "hike/status", LATEST_FOR_LATECOMERS)
        self._episode = node.create_publisher(EpisodeStatus, "episode/status", LATEST_FOR_LATECOMERS)
        self._transforms = node.create_publisher(TFMessage, "/tf", 100)
        self._mountings = node.create_publisher(TFMessage, "/tf_static", LATEST_FOR_LATECOMERS)
        self._mountings.publish(TFMessage(transforms=list(map(_mounting, rig.cameras))))
        self._motion_ns = self._imu_ns = -1  # of the last that were published
        self._shots_ns = {name: -1 for name, camera in rig.pictures.items() if camera.spec.rate}
        self._told: object = None
        self.told_goals = deque[Vector3](maxlen=GOALS_REMEMBERED)
        self.begin_telling()

    def begin_telling(self) -> None:
        self.tells_goal = True  # until a user gives one, which the task's would replace
        self.withholds_aim = self._world.settings.has_companion  # until the guard is engaged, or it would expire
        self._goal_stamp: tuple[Vector3, int] | None = None

    def publish_motion(self, stamp_ns: int) -> None:
        world, stamp = self._world, to_stamp(stamp_ns)
        started_ns, estimate = stamp_ns - tick_nanoseconds(world.tick), world.rig.estimate()
        self._clock.publish(Clock(clock=stamp))
        if self._odometry:
            self._odometry.publish(to_odometry(estimate, Header(stamp=stamp, frame_id=ODOMETRY_FRAME)))
        if self._truth.get_subscription_count():
            self._truth.publish(to_odometry(world.state, Header(stamp=stamp, frame_id=TRUE_FRAME)))
        if self._transforms.get_subscription_count():
            body, level = np.array(estimate.axes).T, np.array(estimate.level_axes).T
            links = [
                to_transform(ODOMETRY_FRAME, BODY_FRAME, estimate.position, body, stamp),
                to_transform(BODY_FRAME, COMMAND_FRAME, (0, 0, 0), body.T @ level, stamp),
            ]
            self._transforms.publish(TFMessage(transforms=links))
        self._publish_imu(started_ns, is_resent := stamp_ns == self._motion_ns)
        for name, sent_ns in self._shots_ns.items():
            self._shots_ns[name] = started_ns + tick_nanoseconds(world.rig.shot(world.rig.pictures[name]).tick)
            if self._shots_ns[name] != sent_ns or is_resent:
                self._publish_pictures([name], self._shots_ns[name])
        self._motion_ns = stamp_ns

    def publish_camera(self, stamp_ns: int) -> None:
        if not self.withholds_aim:
            self._publish_aim(stamp_ns)
        self._publish_pictures([name for name in self._infos if name not in self._shots_ns], stamp_ns)

    def publish_status(self, stamp_ns: int, started_ns: int, waiting: bool) -> None:
        world, episode = self._world, self._world.episode
        waypoints = [
            Checkpoint(
                position=Point(**xyzw(item.position)),
                facing=float(item.facing),
                colour=item.colour,
                outcome=item.outcome,
                shown_at=float(item.shown_at),
                ended_at=float(item.ended_at),
            )
            for item in episode.waypoints
        ]
        shared = {
            "header": Header(stamp=to_stamp(stamp_ns), frame_id=ODOMETRY_FRAME),
            "started": to_stamp(started_ns),
            "state": "waiting" if waiting else episode.state.value,
            "seed": world.seed,
            "length": episode.length,
        }
        self._hike.publish(HikeStatus(**shared, passed=episode.passed, checkpoints=waypoints))
        status = EpisodeStatus(**shared, outcome=episode.outcome, task=world.episodes.name, run=world.run)
        metrics = world.episodes.metrics(0) if episode.flying else episode.metrics
        status.waypoints, status.metric_names, status.metric_values = waypoints, list(metrics), list(metrics.values())
        self._episode.publish(status)

    def _publish_imu(self, started_ns: int, again: bool) -> None:
        """While time stands still, the last sample is sent again with each frame."""
        rig = self._world.rig
        if self._imu and rig.imu and rig.spec.imu and self._imu.get_subscription_count():
            for stamp_ns, reading in ((started_ns + since, reading) for since, reading in rig.imu.samples()):
                if stamp_ns > self._imu_ns - again:
                    self._imu.publish(to_imu(reading, rig.spec.imu, to_stamp(stamp_ns)))
                    self._imu_ns = stamp_ns

    def _publish_pictures(self, names: Iterable[str], stamp_ns: int) -> None:
        world, cameras = self._world, {IMAGE: self._world.rig.main} | self._world.rig.pictures
        headers = {name: Header(stamp=to_stamp(stamp_ns), frame_id=_frame_of(cameras[name])) for name in names}
        heard = [name for name in headers if name in self._pictures and self._pictures[name].get_subscription_count()]
        pictures = world.observation(heard)
        for name, header in headers.items():
            self._infos[name].publish(to_camera_info(cameras[name].calibration, header))
        for name, picture in pictures.items():
            self._pictures[name].publish(to_image(picture, headers[name]))

    def _publish_aim(self, stamp_ns: int) -> None:
        """The goal and the place, when they change and when a node begins to listen."""
        world, goal = self._world, self._world.task.goals[0]
        names, number = world.task.place_names, world.observation([PLACE])[PLACE] if self._place else 0
        place = names[number] if names else str(number)
        listeners = [publisher.get_subscription_count() for publisher in (self._goal, self._place) if publisher]
        told, self._told = self._told, (world.episode, goal.tobytes(), place, listeners)
        if told == self._told and world.tick:
            return
        if self.tells_goal and np.isfinite(goal).all() and GOAL not in world.task.withheld:
            self.told_goals.append(point := (float(goal[0]), float(goal[1]), float(goal[2]) or NEAR_ZERO))
            if not self._goal_stamp or self._goal_stamp[0] != point:
                self._goal_stamp = point, max(stamp_ns, 1)  # a node knows a repeat by its stamp, unless that is zero
            message = PoseStamped(header=Header(stamp=to_stamp(self._goal_stamp[1]), frame_id=ODOMETRY_FRAME))
            message.pose.position = Point(**xyzw(point))
            self._goal.publish(message)
        if self._place and (self.tells_goal or not names):
            self._place.publish(String(data=place))


def _frame_of(camera: MountedCamera) -> str:
    return f"{camera.name}_optical"


def _mounting(camera: MountedCamera) -> object:
    parent, mounting = COMMAND_FRAME if camera.is_level else BODY_FRAME, camera.mounting
    return to_transform(parent, _frame_of(camera), mounting.position, mounting.rotation @ OPTICAL_FROM_FLU.T, Time())
