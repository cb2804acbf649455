"""The simulated world: a scene, a vehicle, a rig and a task. It knows no kind of any of them."""

import functools
import itertools
import math
from collections import deque
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from liqnav_core.camera import Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER, Command, Floats, Pose, Vector3
from liqnav_core.observation import COLOUR, DEPTH, DT, GOAL, IMAGE, Observation, place_number
from liqnav_core.settings import override
from liqnav_sim.contact import Contact
from liqnav_sim.disturbances import Wind, surviving_frames
from liqnav_sim.render.batches import Exposure, draw_all
from liqnav_sim.render.cpu import SplatObject, View
from liqnav_sim.render.frame import Frame
from liqnav_sim.render.interface import Renderer, make_renderer
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.scenes.added_things import draw_things
from liqnav_sim.scenes.free_space import NoRoomError
from liqnav_sim.scenes.objects import Distractor
from liqnav_sim.scenes.scene import Scene, load_scene
from liqnav_sim.scenes.traffic import Traffic
from liqnav_sim.scenes.walkers import draw_walkers
from liqnav_sim.sensors.rig import Rig
from liqnav_sim.sensors.rig_file import load_rig
from liqnav_sim.settings import SimSettings
from liqnav_sim.tasks.episodes import Episode, Episodes
from liqnav_sim.tasks.loading import task_kind
from liqnav_sim.tasks.states import States
from liqnav_sim.tasks.task import Prop, Setup, Start, Task
from liqnav_sim.timing import TICK_RATE, TICKS_PER_SAMPLE, irregular_frame_ticks, steady_frame_ticks
from liqnav_sim.vehicle.compiled_vehicle import CompiledVehicle
from liqnav_sim.vehicle.interface import Vehicle, make_vehicle
from liqnav_sim.vehicle.state import CALM, VehicleState
from liqnav_sim.vehicle.track import Track

MODELS_KEPT = 256  # of distractors and props, packed for the renderer
STANDING_ROOM = 0.01  # m
WALKERS, THINGS = 9, 11  # random streams, besides those of the rig
START_TRIES, START_ROOM = 20, 0.7  # to draw a start this many metres from solid objects that move


class Step(NamedTuple):
    """What came of flying from one frame to the next.

    Attributes:
        observation: The inputs that were asked for.
        reward: The task's dense reward, plus 1 for each pass and less 1 for a failure.
        outcome: `pending`, or how the episode ended.
        metrics: The task's figures so far, and the count `passed`.
    """

    observation: Observation
    reward: float
    outcome: str
    metrics: dict[str, float]


class World:
    """One vehicle in a scene, at the start of the run that the settings name.

    Args:
        settings: From `sim_settings`.
        scene: One that is already loaded, in place of the settings'.
        task: A subclass of `Task`, in place of the settings'.
        vehicle: Anything that follows the `Vehicle` protocol, in place of the settings'.
        renderer: Another world's, of the same scene.
    """

    def __init__(
        self,
        settings: SimSettings,
        scene: Scene | None = None,
        task: type[Task] | None = None,
        vehicle: Vehicle | None = None,
        renderer: Renderer | None = None,
    ) -> None:
        kind, self.rig = task_kind(settings, task), Rig(load_rig(settings), settings)
        self.vehicle = vehicle or make_vehicle(settings)
        self.scene = scene or load_scene(settings.scene, settings.up)
        setup = Setup(settings, 1, self.scene, self.vehicle.airframe.radius, self._sees, self._sees_along)
        self.episodes = Episodes(kind, setup)
        self.task = self.episodes.task
        self.settings = override(settings, {"rate": settings.rate or self.task.rate}, self.episodes.name)
        self.rate = self.settings.rate or self.task.rate
        self.reset(settings.seed, settings.run)
        self.renderer = renderer or make_renderer(self.scene, settings.renderer, settings.threads or None, settings.lod)
        self._packed = functools.lru_cache(MODELS_KEPT)(PackedSplats)

    def reset(self, seed: int, run: int = 0, start: Start | None = None) -> None:
        """Begins an episode. The same seed and run give the same one. `start` wins over the settings' start."""
        settings, stream = self.settings, lambda number: np.random.default_rng([seed, run, number])
        yaw = None if settings.yaw_deg is None else math.radians(settings.yaw_deg)
        given = {name: value for name, value in (start or Start())._asdict().items() if value is not None}
        fixed = Start(settings.start, yaw, settings.goal or self._named_goal(), run=run)._replace(**given)
        self.check_start(fixed)
        try:
            pose = self._begin(stream(0), fixed)
            self.walkers = self._walkers(stream(WALKERS), pose) if settings.movers else []
            self.walkers += self._things(stream(THINGS), pose) if settings.objects else []
        except NoRoomError as error:
            raise InputError(f"{self.scene.name}: {error}") from error
        moving = [*self.scene.distractors, *self.walkers]
        self._contact = Contact(self.scene.solids, moving, self.vehicle.airframe.radius)
        wind = Wind(settings.wind, stream(4))
        self._gusts, self._wind = wind if settings.wind else None, CALM
        self.vehicle.reset(pose.position.tolist(), pose.yaw, stream(2), tuple(wind.steady.tolist()))
        self.seed, self.run, self.tick, self.crashed, self.state = seed, run, 0, False, self.vehicle.state
        self.rig.reset(self.state, 0, (seed, run))
        ticks = irregular_frame_ticks(stream(1)) if settings.irregular else steady_frame_ticks(self.rate)
        self._frame_ticks = surviving_frames(ticks, settings.dropped_frames, stream(3))
        self._frame_tick = self._last_frame_tick = next(self._frame_ticks)
        self._in_transit = deque([HOVER] * round(settings.latency * TICK_RATE))

    def catch_up(self) -> None:
        """The vehicle has moved before the episode's time has begun, as in an autopilot's take-off."""
        self.state = self.vehicle.state
        self.rig.reset(self.state, self.tick, (self.seed, self.run))

    def ground_below(self) -> float:
        """The height at which the vehicle would stand, on the floor or on whatever is straight below it."""
        x, y, z = self.state.position
        while (room := self.scene.solids.room_around((x, y, z), self.vehicle.airframe.radius)) > STANDING_ROOM:
            z -= room
        return z

    def check_start(self, start: Start) -> None:
        if start.position and self.scene.solids.room_around(start.position, self.vehicle.airframe.radius) <= 0:
            raise InputError(f"start: at {list(start.position)} the vehicle touches the scene, or is under its floor")

    def use_camera(self, camera: Camera | None) -> None:
        """Fits a policy's own camera, unless the settings name a rig or a camera."""
        if (
            not (self.settings.rig or self.settings.camera)
            and (spec := load_rig(self.settings, camera)) != self.rig.spec
        ):
            self.rig = Rig(spec, self.settings)
            self.rig.reset(self.state, self.tick, (self.seed, self.run))

    def require(self, needs: Collection[str], who: str = "the policy") -> None:
        """Refuses inputs that neither the rig nor the task gives. `colour` among them refuses a grey camera."""
        rig = "the rig" if self.settings.rig.startswith("{") or not self.settings.rig else self.settings.rig
        if missing := [name for name in needs if name not in (*self.provides, COLOUR)]:
            given = f"{rig} and the task {self.episodes.name} give only {', '.join(self.provides)}"
            raise InputError(f"{who} needs {' and '.join(missing)}; {given}")
        if COLOUR in needs and self.rig.main.spec.image == "grey":
            raise InputError(f"{who} needs colour, and the camera of {rig} is grey")

    @property
    def provides(self) -> tuple[str, ...]:
        """The names that `observation` takes."""
        names = (*self.rig.provides, DT, *self.episodes.observe(self.states))
        return tuple(name for name in names if name.rpartition("/")[2] not in self.task.withheld)

    @property
    def time(self) -> float:
        """Seconds since the episode began."""
        return self.tick / TICK_RATE

    @property
    def states(self) -> States:
        """The vehicle's true `state`, as a task takes it."""
        return States((self.state,), (self.tick / TICK_RATE,), (self.crashed,))

    @property
    def episode(self) -> Episode:
        """The present one."""
        return self.episodes.latest[0]

    @property
    def shown_goal(self) -> Floats | None:
        """The task's goal, unless it has none, or only a stand-in for policies that take one."""
        goal = self.task.goals[0]
        return goal if np.isfinite(goal).all() and GOAL not in self.task.on_request else None

    @property
    def frame_is_due(self) -> bool:
        return self.tick == self._frame_tick

    def expert_command(self) -> Command:
        """What the task's expert would fly now."""
        if (commands := self.episodes.expert(self.states)) is None:
            raise InputError(f"the task {self.episodes.name} has no expert")
        return Command(*commands[0].tolist())

    def claim(self, claim: str) -> None:
        """The policy says `arrived` or `lost`. A task that takes such claims judges it on the next tick."""
        self.episodes.claim(0, claim, self.states)

    def step(self, command: Command) -> None:
        """Flies one tick, of 1/240 s. A crashed vehicle stays where it hit."""
        if self.tick == self._frame_tick:
            self._last_frame_tick, self._frame_tick = self.tick, next(self._frame_ticks)
            self.rig.end_frame()
        if self._gusts and self.tick % TICKS_PER_SAMPLE == 0:
            self._wind = self._gusts.advance(TICKS_PER_SAMPLE / TICK_RATE)
        if not math.isfinite(sum(command)):
            self.episodes.note_not_finite(0, self.time)
            command = HOVER
        self.tick += 1
        self._in_transit.append(command)
        self.vehicle.step(self._in_transit.popleft(), self._wind)
        self.state = self.vehicle.state
        if not self.crashed:
            self.crashed = self._contact.touches(self.state.position, self.time)
            self.episodes.judge(self.states)
            if self.crashed:
                self.halt()
        self.rig.sense(self.state, self.tick)

    def halt(self) -> None:
        self.vehicle.halt()
        self.state = self.vehicle.state
        self.rig.amend(self.state)

    def advance(
        self,
        command: Command | Callable[[], Command],
        inputs: Collection[str] = (),
        each_tick: Callable[[Command], None] | None = None,
    ) -> Step:
        """Flies until the next frame, or until the episode ends.

        Args:
            command: One to hold, or a function that gives one for each tick.
            inputs: What to observe at the end.
            each_tick: Called after every tick, with the command that was flown.
        """
        episode, before = self.episode, self.states
        state, passed, skips_at = episode.state, episode.passed, self.tick + 1
        while True:
            if self.tick == skips_at and not (callable(command) or each_tick):
                wait = 1 if self._skip(command) else TICKS_PER_SAMPLE - 1  # where the task cannot skip, seldom try
                skips_at = self.tick + wait
            self.step(flown := command() if callable(command) else command)
            if each_tick:
                each_tick(flown)
            if self.tick == self._frame_tick or episode.state is not state:
                break
        reward = float(self.episodes.reward(before, self.states)[0])
        if not episode.out_of_time:
            reward += episode.passed - passed - (episode.failed and episode.state is not state)
        metrics = self.episodes.metrics(0) | {"passed": episode.passed}
        return Step(self.observation(inputs), reward, episode.outcome, metrics)

    def observation(self, inputs: Collection[str]) -> Observation:
        """These of the names in `provides`, now. Only the pictures among them are drawn."""
        return self.developed(inputs, self._drawn(inputs)) if inputs else {}

    def exposures(self, inputs: Collection[str]) -> list[Exposure]:
        """What must be drawn for these inputs."""
        return [
            Exposure(camera, colour, View(pose, self._objects(time)))
            for camera, pose, time, colour in self.rig.wanted(inputs)
        ]

    def developed(self, inputs: Collection[str], frames: Iterator[Frame]) -> Observation:
        """The `observation`, given the frames of its `exposures`."""
        found = self.rig.observe(frames, inputs)
        found[DT] = np.array([(self.tick - self._last_frame_tick) / TICK_RATE], np.float32)
        if not found.keys() >= set(inputs):
            estimated = States((self.rig.estimate(),), (self.time,), (self.crashed,))
            found |= {name: rows[0] for name, rows in self.episodes.observe(estimated).items()}
        if not found.keys() >= set(inputs):
            self.require(inputs, "the caller")
        return {name: found[name] for name in inputs}

    def observe(self) -> Frame:
        """The rig's `rgb` and `depth`. One that it lacks is all black, or all NaN."""
        found, camera = self.rig.observe(self._drawn((IMAGE, DEPTH)), (IMAGE, DEPTH)), self.rig.main.calibration.camera
        size = camera.height, camera.width
        return Frame(found.get(IMAGE, np.zeros((*size, 3), np.uint8)), found.get(DEPTH, np.full(size, np.nan, "f4")))

    def view(self, camera: Camera, pose: Pose, time: float = 0.0, extras: Collection[SplatObject] = ()) -> Frame:
        """A perfect picture from anywhere, with everything where it is at that time of the episode."""
        return self.renderer.render(camera, pose, [*self._objects(time), *extras])

    def props(self, time: float) -> list[Prop]:
        """What this episode adds to the scene: the task's props, and what `movers` and `objects` ask for."""
        return [*self.episodes.props(0, time), *(Prop(item.splats, item.pose_at(time)) for item in self.walkers)]

    def _begin(self, rng: Generator, fixed: Start) -> Pose:
        """A task does not know what moves, so its start is drawn again while something solid is upon it."""
        traffic = Traffic([item for item in self.scene.distractors if item.solid], self.vehicle.airframe.radius)
        for _ in range(1 if fixed.position else START_TRIES):
            pose = self.episodes.begin(0, rng, fixed)
            if (room := traffic.room_around(tuple(pose.position.tolist()), 0.0)) >= START_ROOM:
                break
        if room < 0:
            raise InputError(f"start: at {pose.position.round(2).tolist()} the vehicle touches a solid moving object")
        return pose

    def _walkers(self, rng: Generator, start: Pose) -> list[Distractor]:
        space, radius = self.scene.free_space, self.vehicle.airframe.radius
        return draw_walkers(rng, space, self.settings.movers, start.position, self.task.goals[0], radius)

    def _things(self, rng: Generator, start: Pose) -> list[Distractor]:
        route, radius = self.task.route(0, start.position), self.vehicle.airframe.radius
        return draw_things(rng, self.scene.free_space, self.settings.objects, route, radius)

    def _named_goal(self) -> Vector3 | None:
        """For a task that flies to points."""
        if not self.settings.to or self.task.place_names:
            return None
        places = self.scene.places
        return places[place_number(self.settings.to, [place.name for place in places], self.scene.name)].point

    def _sees(self, state: VehicleState, offset: Vector3) -> bool:
        return self.rig.main.sees(state, offset)

    def _sees_along(self, track: Track, offsets: Floats) -> np.ndarray:
        return self.rig.main.sees_along(track, offsets)

    def _drawn(self, inputs: Collection[str]) -> Iterator[Frame]:
        return iter(draw_all(self.renderer, self.exposures(inputs)))

    def _objects(self, time: float) -> list[SplatObject]:
        shown = [SplatObject(self._packed(item.splats), item.pose_at(time)) for item in self.scene.distractors]
        return shown + [SplatObject(self._packed(splats), at) for splats, at in self.props(time)]

    def _skip(self, command: Command) -> int:
        """Flies at once through ticks on which `step` would only move the vehicle, and returns how many those were."""
        if not (isinstance(self.vehicle, CompiledVehicle) and self.episode.flying and math.isfinite(sum(command))):
            return 0
        ticks = min(self._frame_tick - 1 - self.tick, -self.tick % TICKS_PER_SAMPLE if self._gusts else TICK_RATE)
        held = self._in_transit[0] if self._in_transit else command
        if held != command or self._in_transit.count(held) < len(self._in_transit):
            ticks = min(ticks, len(list(itertools.takewhile(held.__eq__, self._in_transit))))
        if ticks < 1:
            return 0
        track = self.vehicle.foresee(held, self._wind, ticks)
        track = track.first(self._contact.clear_ticks(track))
        if ticks := self.episodes.pass_over(0, track, np.arange(self.tick + 1, self.tick + 1 + len(track)) / TICK_RATE):
            self.rig.sense_along(track.first(ticks))
            self.vehicle.go_on(ticks)
            self.tick, self.state = self.tick + ticks, self.vehicle.state
            self._in_transit = deque([*self._in_transit, *[command] * ticks][ticks:])
        return ticks
