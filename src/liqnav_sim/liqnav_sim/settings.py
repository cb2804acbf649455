"""The simulator's settings. Commands' --help imports this, so it imports nothing heavy."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from liqnav_core.ros.graph import MAVLINK_AUTOPILOTS
from liqnav_core.settings import Baud, FrameRate, Numbers, OrEmpty, Seed, Settings, load_settings, override, setting

CONFIG = Path(__file__).parent / "config"
HARD, CHANGED = CONFIG / "hard.yaml", CONFIG / "changed.yaml"
MAX_TARGETS = 1000
MAX_THREADS = 64
LEAST_LAG = 0.3  # s; a quicker velocity loop would outrun the attitude loop

TaskName = Literal["single", "corner", "pair", "hike", "free", "goto", "places"]
RendererName = Literal["auto", "cpu", "cuda", "pybullet"]
TargetShape = Literal["ball", "disc"]
Window = Literal["full", "half", "uniform", "corner"]
AutopilotName = Literal["none", "px4", "ardupilot", "betaflight"]
Mount = Literal["gimbal", "body"]
Level = Annotated[float, Field(ge=0, le=1)]
Rgb = Annotated[tuple[Level, Level, Level], Numbers]
Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
Point = tuple[Coordinate, Coordinate, Coordinate]


def _as_text(value: Any) -> Any:
    """A ROS parameter cannot nest, so a mapping is kept as JSON."""
    if isinstance(value, BaseModel):
        return value.model_dump_json(exclude_unset=True)
    if isinstance(value, dict):
        return json.dumps(value, default=lambda array: array.tolist())
    return str(value) if isinstance(value, Path) else value


Text = Annotated[str, BeforeValidator(_as_text)]


class Disturbances(Settings):
    wind: float = setting(0.0, "m/s from a random side, with gusts of 15% of it", "M/S", ge=0, le=10)
    latency: float = setting(0.0, "seconds before a command takes effect", "S", ge=0, le=1)
    dropped_frames: float = setting(0.0, "the share of frames that never arrive", "SHARE", ge=0, le=0.9)
    blur: float = setting(0.0, "the deviation of a Gaussian blur, in pixels", "PX", ge=0, le=8)
    exposure: float = setting(0.0, "stops by which it swings up and down every 20 s", "STOPS", ge=0, le=4)
    colour_cast: float = setting(0.0, "each channel's gain differs from 1 by up to this", "SHARE", ge=0, le=0.9)
    clutter: int = setting(0, "red and blue boxes, bars and panels behind each target", "N", ge=0, le=30)
    next_in_sight: int = setting(0, "further targets that already stand in their places", "N", ge=0, le=3)


class Changes(Settings):
    """How a real place and camera differ from the scan. Each run draws its own, up to these."""

    light: float = setting(0.0, "stops by which the light differs from one spot to another", "STOPS", ge=0, le=4)
    tilt_deg: float = setting(0.0, "by which a camera is rolled and pitched, unknown to the policy", "DEG", ge=0, le=45)
    camera_drop: float = setting(0.0, "metres by which a camera hangs low, likewise", "M", ge=0, le=0.5)
    miscalibration: float = setting(0.0, "the error of its focal length and centre, as a share", "SHARE", ge=0, le=0.5)
    occlusion: float = setting(0.0, "the share of an image that something on the camera hides", "SHARE", ge=0, le=0.9)
    objects: int = setting(0, "solid furniture and people that stand beside the way", "N", ge=0, le=30)


class SimSettings(Disturbances, Changes):
    scene: Text = setting(
        "hall",
        "hall, outdoor, apartment, forest or warehouse, with any seed as in hall:7; a scene.yaml, its folder or a scan",
        min_length=1,
    )
    up: str = setting("", "take a splat file as it is, with this axis up, such as -y; empty aligns it", "AXIS")
    task: TaskName = setting(
        "hike", "balls: one, one in a corner of the frame, two, or a hike; no aim; a goal; or a named place"
    )
    task_file: Text = setting("", "Python that sets TASK or RULES; `liqnav examples` writes some", "FILE")
    seed: Seed = setting(0, "of the starts, the targets, the weather and the sensors' noise", "K")
    run: int = setting(0, "which of the seed's runs to fly, as eval numbers them", "K", ge=0, lt=2**32)
    start: Annotated[Point | None, Numbers] = setting(None, "where to start; empty draws a place", "X Y Z")
    yaw_deg: Annotated[float | None, OrEmpty] = setting(None, "the heading to start with; empty draws one", "DEG")
    goal: Annotated[Point | None, Numbers] = setting(None, "where to fly; empty leaves that to the task", "X Y Z")
    to: str = setting("", "fly to this of the scene's places; empty takes them in turn", "NAME")
    map: bool = setting(False, "for goto and free: plan in the scene, and give the policy a point ahead")
    seconds: float = setting(0.0, "end a run after this long; 0 leaves that to the task", "S", ge=0)
    movers: int = setting(0, "solid figures that walk across the way", "N", ge=0, le=20)
    targets: int = setting(100, "length of a hike", "N", ge=1, le=MAX_TARGETS)
    starts: Window = setting("full", "where in the frame the first target lies")
    target_shape: TargetShape = setting("ball", "a disc is flat, and faces the approach")
    red: Rgb = setting((0.9, 0.08, 0.08), "the red targets' colour", "R G B")
    blue: Rgb = setting((0.08, 0.15, 0.9), "the blue targets' colour", "R G B")

    rig: Text = setting("", "the sensors: d435, picam, aideck or a rig file; empty takes one ideal camera")
    camera: Text = setting("", "that ideal camera, such as 128x72@90; empty takes the policy's", "WxH@FOV")
    mount: Mount = setting("gimbal", "keep cameras level or tilt them with the vehicle, where the rig does not say")
    rate: Annotated[FrameRate | None, OrEmpty] = setting(None, "frames a second; empty is 3 for balls, else 10", "HZ")
    irregular: bool = setting(False, "draw each frame's interval from the paper's distribution instead")
    renderer: RendererName = setting("auto", "auto takes cuda if it works; pybullet draws only objects and a floor")
    lod: bool = setting(False, "level of detail: quicker, anti-aliased pictures that are not exact")
    threads: int = setting(0, "for rendering; 0 takes one for each core, up to four", "N", ge=0, le=MAX_THREADS)

    airframe: Text = setting("crazyflie", "crazyflie, heavy, racer or an airframe file")
    lag: float = setting(0.0, "s that its speed takes to follow a command; 0 keeps the airframe's", "S", ge=0, le=3)
    rate_loop: Literal["pid", "firmware"] = setting("pid", "the simulator's own, or the C flight controller")
    gap: Text = setting(
        "none",
        "with the firmware or an autopilot, how it differs from its airframe: none, default or a file",
        min_length=1,
    )
    autopilot: AutopilotName = setting("none", "fly under its own code, in place of the simulator's loops")
    sitl: Text = setting("", "your software-in-the-loop build of that autopilot", "PROGRAM")
    sitl_params: Text = setting("", "changes to its parameters, or commands for Betaflight's CLI", "FILE")
    positioning: Literal["odometry", "gps"] = setting("odometry", "what PX4 or ArduPilot finds its position by")

    lockstep: bool = setting(False, "wait for each frame's command: repeatable, and as fast as can be", flag=False)
    needs: str = setting("", "a policy's inputs, which the rig and the task must give", flag=False)
    port: str = setting(
        "", "with the firmware or Betaflight, a path to make that opens like its serial port", flag=False
    )
    key: str = setting("", "its key file; empty takes yours, and makes it if need be", flag=False)
    baud: Baud = setting(115200, "of its serial line", flag=False)
    loss: float = setting(0.0, "the share of bytes that the line drops, flips or repeats", flag=False, ge=0, le=1)

    @property
    def names_balls(self) -> bool:
        """Whether `task` is one of the ball tasks. A task file may replace it."""
        return self.task not in ("free", "goto", "places")

    @property
    def has_companion(self) -> bool:
        """Whether the autopilot is commanded as an aircraft's is, by the vehicle node."""
        return self.autopilot in MAVLINK_AUTOPILOTS

    @model_validator(mode="after")
    def _autopilot_fits(self) -> "SimSettings":
        if self.autopilot == "none" and (self.sitl or self.sitl_params):
            raise ValueError("sitl and sitl_params need an autopilot: px4, ardupilot or betaflight")
        if self.autopilot != "none" and not self.sitl:
            raise ValueError(f"sitl: name your software-in-the-loop build of {self.autopilot}")
        if self.has_companion and (self.lag or self.rate_loop == "firmware" or self.loss):
            raise ValueError(
                f"lag, loss and rate_loop are for the simulator's own loops, which {self.autopilot} replaces"
            )
        if self.has_companion and self.lockstep:
            raise ValueError("lockstep: the vehicle node commands an autopilot in real time")
        if self.positioning == "gps" and not self.has_companion:
            raise ValueError("positioning: needs the autopilot px4 or ardupilot")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> "SimSettings":
        if self.rate_loop != "firmware" and self.autopilot == "none" and (self.gap != "none" or self.port):
            raise ValueError("gap and port need rate_loop: firmware, or an autopilot")
        if self.port and self.lockstep:
            raise ValueError("port: a serial line runs in real time, so it cannot be used in lockstep")
        if 0 < self.lag < LEAST_LAG:
            raise ValueError(f"lag: must be 0, or {LEAST_LAG} s or more")
        if self.map and (self.task not in ("free", "goto") or self.task_file):
            raise ValueError("map: needs the task goto or free")
        if self.to and (self.names_balls or self.goal):
            raise ValueError("to: needs the task places, goto or free, and no goal")
        if self.rig and self.camera:
            raise ValueError("give rig or camera, not both")
        return self


def sim_settings(*files: Path, **changes: Any) -> SimSettings:
    """The defaults of config/sim.yaml, changed by any YAML files and then by keyword."""
    return override(load_settings(SimSettings, CONFIG / "sim.yaml", *files), changes)
