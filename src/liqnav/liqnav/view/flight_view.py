"""A flight in the browser, shown at real time."""

import math
import time

import numpy as np
import viser

from liqnav.flight import Moment, count_passed
from liqnav.view import viewpoints
from liqnav.view.drone import add_drone
from liqnav.view.gaussians import add_splats, place
from liqnav.view.panel import table
from liqnav.view.stage import ROOT, Stage
from liqnav.view.trail import Trail
from liqnav_core.camera import OPTICAL_FROM_FLU
from liqnav_core.geometry import HOVER, Pose
from liqnav_sim.judge import Outcome
from liqnav_sim.pacing import MAX_CATCH_UP
from liqnav_sim.task import HikeState
from liqnav_sim.world import World

MAX_PICTURE_RATE = 10.0  # Hz
REST = 0.015  # s after drawing in which moments are skipped, so that a slow machine catches up
FRUSTUM_COLOUR = (90, 200, 255)
MARK_RADIUS = 0.035  # m, of what a passed target leaves behind


class FlightView:
    """It only reads the world's models and settings, so it cannot change a flight."""

    def __init__(self, server: viser.ViserServer, world: World, paced: bool) -> None:
        """`paced` holds back a flight that does not keep real time itself."""
        self._server, self._world, self._paced = server, world, paced
        self._wall_origin, self._rested_at = -math.inf, -math.inf
        self._picture_number, self._drawn_state, self._marked = -1, HikeState.FLYING, 0
        self._body = Pose(np.array(world.state.position), np.array(world.state.axes).T)

        camera = world.camera
        blank = np.zeros((camera.height, camera.width, 3), np.uint8)
        self._picture = server.gui.add_image(blank, format="jpeg", jpeg_quality=85)
        self._status = server.gui.add_html("")
        self._follow = server.gui.add_checkbox("Follow the drone", True)
        self._stage = Stage(server, world.scene, marked=False)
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
        self._targets = {
            colour: add_splats(server, f"{ROOT}/targets/{colour.value}", splats)
            for colour, splats in world.target_splats.items()
        }
        self._trail = Trail(server, f"{ROOT}/path", self._body.position)
        self._draw(Moment(0.0, self._body, HOVER, HikeState.FLYING, world.hike.checkpoints))
        self._aim()

        @self._follow.on_update
        async def _(_: object) -> None:
            self._aim()

    def show(self, moment: Moment) -> None:
        """Returns no earlier than the moment is due."""
        if self._paced:
            self._wait_for(moment.time)
        self._trail.extend(moment.body.position)
        if time.monotonic() >= self._rested_at or moment.state is not self._drawn_state:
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
            viewpoints.look(self._server, viewpoints.behind(self._world.scene.free_space, self._body))

    def _centre(self) -> None:
        """Moving the world under a still camera follows the drone without fighting the mouse."""
        self._stage.root.position = -self._body.position if self._follow.value else np.zeros(3)

    def _draw(self, moment: Moment) -> None:
        world, body, current = self._world, moment.body, moment.checkpoints[-1]
        target = None if current.outcome is Outcome.PASSED else current.target
        eye = Pose.level(body.position, body.yaw) if world.settings.mount == "gimbal" else body
        number = int(moment.time * min(world.settings.rate, MAX_PICTURE_RATE) + 1e-6)
        if number != self._picture_number or moment.state is not self._drawn_state:
            self._picture.image = world.view(world.camera, eye, target, moment.time).rgb
        self._body, self._picture_number, self._drawn_state = body, number, moment.state
        with self._server.atomic():
            self._centre()
            place(self._drone, body)
            place(self._frustum, Pose(eye.position, eye.rotation @ OPTICAL_FROM_FLU.T))
            for colour, node in self._targets.items():
                node.visible = target is not None and colour is target.colour
                place(node, Pose.level(current.target.position, current.target.facing))
            self._mark_passed(moment)
            self._stage.move_distractors(moment.time)
            self._status.content = table(_status(moment, world.hike.length))

    def _mark_passed(self, moment: Moment) -> None:
        for item in moment.checkpoints[self._marked : count_passed(moment.checkpoints)]:
            rgb = np.array(getattr(self._world.settings, item.target.colour.value))
            self._server.scene.add_icosphere(
                f"{ROOT}/passed/{self._marked}", MARK_RADIUS, rgb, subdivisions=2, position=item.target.position
            )
            self._marked += 1


def _status(moment: Moment, length: int) -> dict[str, str]:
    current, command = moment.checkpoints[-1], moment.command
    colour, ending = current.target.colour, current.outcome.value.replace("_", " ")
    return {
        "Hike": moment.state.value.replace("_", " ") + (f": {ending}" if current.outcome.failed else ""),
        "Passed": f"{count_passed(moment.checkpoints)} of {length}",
        "Target": f"{colour.value}: turn {'left' if colour.turn > 0 else 'right'}",
        "Time": f"{moment.time:.1f} s",
        "Position": "{:.2f}, {:.2f}, {:.2f} m".format(*moment.body.position),
        "Forward": f"{command.forward:+.2f} m/s",
        "Left": f"{command.left:+.2f} m/s",
        "Up": f"{command.up:+.2f} m/s",
        "Yaw rate": f"{math.degrees(command.yaw_rate):+.0f}°/s",
        "Adaptation": moment.adaptation,
    }
