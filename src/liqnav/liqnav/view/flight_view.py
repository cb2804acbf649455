"""A flight in the browser, shown at real time."""

import functools
import math
import time
from collections.abc import Callable

import numpy as np
import viser
from matplotlib.colors import to_rgb

from liqnav.flight import Moment
from liqnav.steering import Leg
from liqnav.view import viewpoints
from liqnav.view.clicks import Clicks
from liqnav.view.drone import add_drone
from liqnav.view.gaussians import add_splats, place
from liqnav.view.panel import table
from liqnav.view.places import PlaceMarks
from liqnav.view.stage import ROOT, Stage
from liqnav.view.trail import Trail
from liqnav_core.camera import OPTICAL_FROM_FLU
from liqnav_core.geometry import HOVER, Floats, Pose, Vector3
from liqnav_sim.pacing import MAX_CATCH_UP
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.tasks.episodes import EpisodeState
from liqnav_sim.tasks.task import Task
from liqnav_sim.world import World

MAX_PICTURE_RATE = 10.0  # Hz
REST = 0.015  # s after drawing in which moments are skipped, so that a slow machine catches up
FRUSTUM_COLOUR, GOAL_COLOUR, PLAN_COLOUR = (90, 200, 255), (50, 230, 80), (30, 140, 255)
MARK_RADIUS = 0.035  # m, of what a passed target leaves behind


class FlightView:
    """But for a click, it only reads the world's models and settings, so it cannot change a flight."""

    def __init__(
        self, server: viser.ViserServer, world: World, paced: bool, send: Callable[[Vector3], None] | None = None
    ) -> None:
        """`paced` holds back a flight that does not keep real time itself. With `send`, a click sets the goal."""
        self._server, self._world, self._paced = server, world, paced
        self._wall_origin, self._rested_at = -math.inf, -math.inf
        self._picture_number, self._drawn_state, self._marked = -1, EpisodeState.FLYING, 0
        self._body = world.state.pose

        camera = world.rig.main.calibration.camera
        blank = np.zeros((camera.height, camera.width, 3), np.uint8)
        self._picture = server.gui.add_image(blank, format="jpeg", jpeg_quality=85)
        self._status = server.gui.add_html("")
        self._follow = server.gui.add_checkbox("Follow the drone", True)
        self._stage = Stage(server, world.scene, marked=False)
        PlaceMarks(server).show(world.scene.places if world.task.place_names else ())
        self._drone = add_drone(server, f"{ROOT}/drone", world.vehicle.airframe)
        self._frustum = server.scene.add_camera_frustum(
            f"{ROOT}/camera",
            fov=2 * math.atan(camera.height / 2 / camera.fy),
            aspect=camera.width / camera.height,
            scale=0.12,
            thickness=1.5,
            thickness_units="screen",
            color=FRUSTUM_COLOUR,
        )
        self._props: dict[tuple[Splats, int], viser.SceneNodeHandle] = {}
        self._goal = server.scene.add_icosphere(f"{ROOT}/goal", 2 * MARK_RADIUS, GOAL_COLOUR, visible=False)
        self._plan: viser.LineSegmentsHandle | None = None
        self._route: Floats | None = None
        takes_goals = type(world.task).send_to is not Task.send_to
        self._clicks = Clicks(server, self._stage, world, send) if send and takes_goals else None
        self._trail = Trail(server, f"{ROOT}/path", self._body.position)
        self._draw(Moment(0.0, world.state, HOVER, world.state))
        self._aim()

        @self._follow.on_update
        async def _(_: object) -> None:
            self._aim()

    def show(self, moment: Moment) -> None:
        """Returns no earlier than the moment is due."""
        if self._paced:
            self._wait_for(moment.time)
        if self._clicks:
            self._clicks.serve(moment)
        self._trail.extend(np.array(moment.state.position))
        if time.monotonic() >= self._rested_at or self._world.episode.state is not self._drawn_state:
            self._draw(moment)
            self._rested_at = time.monotonic() + REST

    def _wait_for(self, seconds: float) -> None:
        now = time.monotonic()
        self._wall_origin = max(self._wall_origin, now - seconds - MAX_CATCH_UP)
        time.sleep(max(0.0, self._wall_origin + seconds - now))

    def _aim(self) -> None:
        self._centre()
        self._stage.look_from_above()
        if self._follow.value:
            viewpoints.look(self._server, viewpoints.behind(self._stage.space, self._body))

    def _centre(self) -> None:
        """Moving the world under a still camera follows the drone without fighting the mouse."""
        self._stage.root.position = -self._body.position if self._follow.value else np.zeros(3)

    def _draw(self, moment: Moment) -> None:
        world, camera, state = self._world, self._world.rig.main, self._world.episode.state
        pose, number = camera.pose(moment.state), int(moment.time * min(world.rate, MAX_PICTURE_RATE) + 1e-6)
        if number != self._picture_number or state is not self._drawn_state:
            drawn = camera.lens.picture(functools.partial(world.view, time=moment.time), pose)
            self._picture.image = camera.developed(drawn.rgb, None)
        self._body, self._picture_number, self._drawn_state = moment.state.pose, number, state
        with self._server.atomic():
            self._centre()
            place(self._drone, self._body)
            place(self._frustum, Pose(pose.position, pose.rotation @ OPTICAL_FROM_FLU.T))
            self._place_props(moment.time)
            self._mark_passed()
            self._show_leg(moment.leg)
            self._stage.move_distractors(moment.time)
            self._status.content = table(_status(world, moment) | {"Click": self._clicks.note if self._clicks else ""})

    def _place_props(self, seconds: float) -> None:
        shown: dict[tuple[Splats, int], Pose] = {}
        for splats, pose in self._world.props(seconds):
            shown[splats, sum(splats is other for other, _ in shown)] = pose
        for key in shown.keys() - self._props.keys():
            self._props[key] = add_splats(self._server, f"{ROOT}/props/{len(self._props)}", key[0])
        for key, node in self._props.items():
            node.visible = key in shown
            if key in shown:
                place(node, shown[key])

    def _show_leg(self, leg: Leg | None) -> None:
        if (goal := self._world.shown_goal) is not None:
            self._goal.position, self._goal.visible = leg.goal if leg and leg.goal is not None else goal, True
        if (route := leg.route if leg else None) is self._route:
            return
        if self._plan:
            self._plan.remove()
        self._route, self._plan = route, None
        if route is not None:
            segments = np.stack([route[:-1], route[1:]], axis=1).astype(np.float32)
            self._plan = self._server.scene.add_line_segments(
                f"{ROOT}/plan", segments, PLAN_COLOUR, thickness=2, thickness_units="screen"
            )

    def _mark_passed(self) -> None:
        episode = self._world.episode
        for item in episode.waypoints[self._marked : episode.passed]:
            rgb = np.array(to_rgb(item.colour))
            self._server.scene.add_icosphere(
                f"{ROOT}/passed/{self._marked}", MARK_RADIUS, rgb, subdivisions=2, position=item.position
            )
            self._marked += 1


def _status(world: World, moment: Moment) -> dict[str, str]:
    episode, command = world.episode, moment.command
    return {
        "Run": (episode.state.value + f": {episode.outcome}" * episode.failed).replace("_", " "),
        "Passed": f"{episode.passed} of {episode.length}" if episode.waypoints else "",
        "Task": world.episodes.caption(0, moment.time) or world.episodes.name,
        "Time": f"{moment.time:.1f} s",
        "Position": "{:.2f}, {:.2f}, {:.2f} m".format(*moment.state.position),
        "Forward": f"{command.forward:+.2f} m/s",
        "Left": f"{command.left:+.2f} m/s",
        "Up": f"{command.up:+.2f} m/s",
        "Yaw rate": f"{math.degrees(command.yaw_rate):+.0f}°/s",
        "Hovering": moment.leg.note if moment.leg else "",
        "Adaptation": moment.adaptation,
    }
