"""cmd_vel in; the rig's sensors, the clock and the episode's status out."""

import array
import atexit
import math
import time
from pathlib import Path

from geometry_msgs.msg import PoseStamped, TwistStamped
from liqnav_msgs.msg import GuardStatus, NavigationStatus, SceneMap
from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER, Command, Vector3
from liqnav_core.map_file import map_bytes
from liqnav_core.observation import ARRIVED, LOST
from liqnav_core.ros.messages import to_command, to_nanoseconds
from liqnav_core.ros.node import SettingsNode
from liqnav_core.settings import override
from liqnav_sim.pacing import Lockstep, RealTime, WorldCommand
from liqnav_sim.ros.handover import Handover
from liqnav_sim.ros.messages import ODOMETRY_FRAME, TRUE_FRAME
from liqnav_sim.ros.outputs import LATEST_FOR_LATECOMERS, Outputs
from liqnav_sim.ros.scenery import Scenery
from liqnav_sim.scenes.clearance_grid import distance_grid
from liqnav_sim.settings import SimSettings, sim_settings
from liqnav_sim.sitl.betaflight_vehicle import BetaflightVehicle
from liqnav_sim.sitl.mavlink_vehicle import MavlinkVehicle
from liqnav_sim.sitl.pacing import Rehearsal
from liqnav_sim.tasks.task import Task
from liqnav_sim.timing import tick_nanoseconds
from liqnav_sim.vehicle.firmware_vehicle import FirmwareVehicle
from liqnav_sim.world import World

SCENERY_INTERVAL = 0.5  # s
NOTABLE_SLIP = 0.2  # s
WORLD_FRAMES = (ODOMETRY_FRAME, "map", TRUE_FRAME)


class SimulatorNode(SettingsNode[SimSettings]):
    def __init__(self) -> None:
        super().__init__("simulator", sim_settings(), writable=["seed"])
        self.get_logger().info(f"loading {self.settings.scene}")
        self._world = World(self.settings)
        self._world.require(self.settings.needs.split())
        for note in self._world.scene.notes:
            self.get_logger().info(note)
        if self.settings.port:
            self._serve(Path(self.settings.port).expanduser())
        pacer = Rehearsal if self.settings.has_companion else Lockstep if self.settings.lockstep else RealTime
        if self.settings.map:
            self._publish_map()
        self._outputs = Outputs(self, self._world)
        self._pacer = pacer(self._world, self._outputs, time.monotonic())
        self._handover = Handover(self, self._pacer, self._release) if isinstance(self._pacer, Rehearsal) else None
        self._adopted: object = None
        self._logged = ""
        self.add_on_set_parameters_callback(self._check_parameters)
        self.create_subscription(TwistStamped, "cmd_vel", self._on_command, 10)
        self.create_subscription(GuardStatus, "guard/status", self._on_guard_status, 10)
        if self._world.task.place_names:
            self.create_subscription(NavigationStatus, "navigation/status", self._on_trip_to_place, 100)
        elif type(self._world.task).send_to is not Task.send_to:
            self.create_subscription(PoseStamped, "goal_pose", self._on_goal, 10)
            self.create_subscription(NavigationStatus, "navigation/status", self._on_navigation, 10)
        self.create_service(Trigger, "reset", self._on_reset)
        self.every(self._pacer.poll_interval, self._poll)
        self.every(SCENERY_INTERVAL, Scenery(self, self._world).publish)

    def _serve(self, link: Path) -> None:
        vehicle, settings = self._world.vehicle, self.settings
        if isinstance(vehicle, FirmwareVehicle):
            wire = vehicle.serve(link, settings.key, settings.baud, settings.loss)
        else:
            assert isinstance(vehicle, MavlinkVehicle | BetaflightVehicle)
            wire = vehicle.serve(link)
        atexit.register(wire.close)
        self.get_logger().info(f"the flight controller's serial port is {wire.path}")

    def _release(self) -> None:
        assert isinstance(self._pacer, Rehearsal)
        self._pacer.release()
        self._outputs.withholds_aim = False
        self.get_logger().info(f"{self._pacer.vehicle.autopilot.name} has taken off, and obeys the policy")

    def _on_command(self, message: TwistStamped) -> None:
        command = self._understood(message)
        if not all(map(math.isfinite, command)):
            self.get_logger().error("hovering: a command is NaN or infinite", throttle_duration_sec=5.0)
        self._pacer.command(command, to_nanoseconds(message.header.stamp), time.monotonic())

    def _understood(self, message: TwistStamped) -> Command | WorldCommand:
        if (frame := message.header.frame_id.rpartition("/")[2]) in WORLD_FRAMES:
            linear = message.twist.linear
            return WorldCommand(linear.x, linear.y, linear.z, message.twist.angular.z, frame == ODOMETRY_FRAME)
        try:
            return to_command(message)
        except InputError as error:
            self.get_logger().error(f"hovering: {error}, or in {ODOMETRY_FRAME}", throttle_duration_sec=5.0)
            return HOVER

    def _on_guard_status(self, status: GuardStatus) -> None:
        if status.state == "not_finite":
            self._world.episodes.note_not_finite(0, self._world.time)

    def _on_goal(self, message: PoseStamped) -> None:
        at = message.pose.position
        if self._is_a_users((at.x, at.y, at.z)) and message.header.frame_id in ("", ODOMETRY_FRAME):
            self._adopt((at.x, at.y, at.z or self._world.rig.estimate().position[2]))

    def _on_navigation(self, status: NavigationStatus) -> None:
        """It tells of goals that came through the action, or in another frame."""
        goal = status.goal.x, status.goal.y, status.goal.z
        if self._is_of_this_run(status) and self._is_a_users(goal) and status.state == "flying":
            self._adopt(goal)

    def _on_trip_to_place(self, status: NavigationStatus) -> None:
        """The task follows the place that the policy was sent to, by anyone, and judges what the policy says."""
        world = self._world
        if self._is_of_this_run(status):
            self._outputs.tells_goal = False  # told again, it would begin a trip that was cancelled
            if (
                place := {each.name: each for each in world.scene.places}.get(status.place)
            ) and status.state == "flying":
                self._adopt(place.point)
            if status.state in (ARRIVED, LOST):
                world.claim(status.state)

    def _is_of_this_run(self, status: NavigationStatus) -> bool:
        return to_nanoseconds(status.header.stamp) >= self._pacer.stamp_ns - tick_nanoseconds(self._world.tick)

    def _is_a_users(self, goal: Vector3) -> bool:
        """From the first that is, the task's own is sent no more."""
        self._outputs.tells_goal &= goal in self._outputs.told_goals
        return not self._outputs.tells_goal and all(map(math.isfinite, goal))

    def _adopt(self, goal: Vector3) -> None:
        if (self._world.episode, goal) != self._adopted:
            self._adopted = self._world.episode, goal
            try:
                self._world.task.send_to(0, goal, self._world.states)
            except InputError as error:
                self.get_logger().warning(f"the task keeps its goal: {error}")

    def _publish_map(self) -> None:
        data = array.array("B", map_bytes(distance_grid(self._world.scene)))
        publisher = self.create_publisher(SceneMap, "scene/map", LATEST_FOR_LATECOMERS)
        publisher.publish(SceneMap(data=data, radius=float(self._world.vehicle.airframe.radius)))

    def _poll(self) -> None:
        self._pacer.poll(time.monotonic())
        world, episode = self._world, self._world.episode
        progress = world.episodes.caption(0, world.time) if episode.waypoints else world.episodes.name
        if not episode.flying:
            progress += f", {episode.outcome}; run {episode.state.value}; call reset to fly again"
        if progress != self._logged:
            self._logged = progress
            self.get_logger().info(progress)
        if isinstance(pacer := self._pacer, Rehearsal) and not pacer.waiting and pacer.slipped > NOTABLE_SLIP:
            lag = f"this machine is too slow for real time: the simulation is {pacer.slipped:.1f} s behind"
            self.get_logger().warning(lag, once=True)

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        seed = self.get_parameter("seed").value
        self._outputs.begin_telling()
        if self._handover:
            self._handover.begin()
        try:
            self._pacer.reset(seed, time.monotonic())
        except InputError as error:
            response.message = str(error)
        else:
            response.success, response.message = True, f"restarted with seed {seed}"
        return response

    def _check_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            override(self.settings, {p.name: p.value for p in parameters if p.name != "use_sim_time"}, "parameters")
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
