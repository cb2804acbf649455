"""Settings of the policy and the guard."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from liqnav_core.ros.graph import info_topic_beside
from liqnav_core.settings import FrameRate, OrEmpty, Settings, load_settings, override, read_yaml, setting
from liqnav_policy.limits import SpeedLimits
from liqnav_policy.navigator_settings import NavigatorSettings

CONFIG = Path(__file__).parent / "config"
TOPIC = r"^/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*$"
KEEP_CLEAR = 0.3  # m

Provider = Literal["auto", "tensorrt", "cuda", "cpu"]


class PolicySettings(NavigatorSettings):
    policy: str = setting("", "an ONNX policy file, or Python that sets POLICY; empty takes the shipped one", "FILE")
    provider: Provider = setting("auto", "auto takes the first of the others that starts")
    threads: int = setting(1, "for ONNX Runtime", ge=1, le=64)
    camera: str = setting("camera/image_raw", "the image topic", pattern=TOPIC)
    camera_info: str = setting("", "its CameraInfo; empty takes camera_info beside it", pattern=f"^$|{TOPIC}")
    depth: str = setting("camera/depth", "the depth topic, in 32FC1 metres or 16UC1 millimetres", pattern=TOPIC)
    depth_info: str = setting("", "its CameraInfo; empty takes camera_info under or beside it", pattern=f"^$|{TOPIC}")
    odom: str = setting("odom", "the Odometry topic, for a policy's velocity and goal, and the fence", pattern=TOPIC)
    imu: str = setting("imu", "the Imu topic", pattern=TOPIC)
    imu_frame: str = setting("base_link", "the IMU's frame, whose axes must be the body's")
    fov: float = setting(0.0, "degrees across, of a camera with no calibration; 0 needs its CameraInfo", ge=0, lt=170)
    needs_colour: bool = setting(True, "false accepts a real camera's grey images, for a policy trained on such")
    channel_order: Literal["unknown", "bgr", "rgb"] = setting("unknown", "of an encoding that names none, such as 8UC3")
    compressed: bool = setting(False, "the camera sends CompressedImage; a name that ends in /compressed says so too")
    reliable: bool = setting(True, "have lost fragments sent again, if the camera offers that")
    blind_rate: FrameRate = setting(10.0, "steps a second of a policy that takes no picture")
    target_size: float = setting(0.2, "m across; speeds and distances grow with it", ge=0.02, le=5)
    velocity_scale: float = setting(1.0, "flies the same path this many times as fast", ge=0.1, le=3)

    @property
    def takes_compressed(self) -> bool:
        return self.compressed or self.camera.endswith("/compressed")

    @property
    def info_topic(self) -> str:
        return self.camera_info or info_topic_beside(self.camera)


class GuardSettings(SpeedLimits):
    rate: FrameRate = setting(3.0, "commands a second to expect, until their rate has been measured")
    timeout_periods: float = setting(1.4, "hover after this many frame periods with no command", gt=1)
    min_timeout: float = setting(0.15, "but wait at least this many seconds", gt=0)
    max_timeout: float = setting(3.0, "and at most this many", gt=0)
    max_delay: float = setting(0.5, "s; refuse a stamp this far ahead, or older than this and the time-out", gt=0)
    lockstep: bool = setting(False, "turns the time-outs off, because a lockstep simulator waits for every command")
    simulated: bool = setting(False, "true never commands a vehicle node, and flies on when the policy restarts")
    engaged: bool = setting(False, "true starts without the engage service")
    stream: bool = setting(True, "publish cmd_vel at 50 Hz, and not only once a frame")
    hand_over_after: float = setting(3.0, "s of hovering, after which it disengages; 0 never does", ge=0)
    max_acceleration: float = setting(1.0, "m/s², of the command; 0 is no limit. A stop is never slowed", ge=0)
    max_yaw_acceleration: float = setting(2.0, "rad/s², likewise", ge=0)
    fence: bool = setting(True, "keep within the next three distances of where it was engaged, by odom")
    fence_radius: float = setting(5.0, "m", gt=0)
    max_climb: float = setting(1.5, "m", ge=0)
    max_descent: float = setting(0.5, "m", ge=0)
    odometry_timeout: float = setting(0.35, "s; the fence hovers when odometry is older", gt=0)
    obstacle_stop: Annotated[bool | None, OrEmpty] = setting(
        True, "slow for what depth shows, if there is depth; empty leaves that to a simulated flight"
    )
    keep_clear: Annotated[Annotated[float, Field(gt=0, le=5)] | None, OrEmpty] = setting(
        KEEP_CLEAR, "m from the vehicle's centre: its radius and a margin; empty fits a simulated airframe"
    )
    stopping_time: float = setting(2.0, "s of its velocity that it flies on when told to stop: lag and latency", gt=0)
    unseen_speed: float = setting(0.3, "m/s where the depth camera does not look; 0 forbids that", ge=0)
    max_bend_deg: float = setting(
        30.0, "to either side, to creep past an edge that stops it; 0 never does", ge=0, le=45
    )
    depth: str = setting("camera/depth", "the depth topic, in 32FC1 metres or 16UC1 millimetres", pattern=TOPIC)
    depth_info: str = setting("", "its CameraInfo; empty takes camera_info under or beside it", pattern=f"^$|{TOPIC}")
    fov: float = setting(0.0, "degrees across, of depth with no calibration; 0 needs its CameraInfo", ge=0, lt=170)

    @property
    def stops_for_obstacles(self) -> bool:
        return self.obstacle_stop is not False

    @property
    def streams(self) -> bool:
        """A ramp or a fence changes the command between frames."""
        return self.stream or self.fence or self.max_acceleration + self.max_yaw_acceleration > 0

    @model_validator(mode="after")
    def _consistent(self) -> "GuardSettings":
        if self.min_timeout > self.max_timeout:
            raise ValueError("min_timeout: must not exceed max_timeout")
        if self.lockstep and self.streams:
            raise ValueError("lockstep: stream, fence and the acceleration limits need real time")
        return self


def policy_settings(*files: Path, **changes: Any) -> PolicySettings:
    return override(load_settings(PolicySettings, CONFIG / "policy.yaml", *files), changes)


def guard_settings(*files: Path, **changes: Any) -> GuardSettings:
    """An aircraft's settings, changed by any files and then by keyword."""
    return override(load_settings(GuardSettings, CONFIG / "guard.yaml", *files), changes)


def rehearsal_guard_settings(*files: Path, **changes: Any) -> GuardSettings:
    """An aircraft's, with a fence that holds a building."""
    return guard_settings(CONFIG / "guard_rehearsal.yaml", *files, **changes)


def simulated_guard_settings(*files: Path, trained_for: Settings | None = None, **changes: Any) -> GuardSettings:
    """The limits that a policy was `trained_for` replace the defaults, and give way to files and keywords."""
    guard = guard_settings(CONFIG / "guard_simulated.yaml", **(trained_for.model_dump() if trained_for else {}))
    for file in files:
        guard = override(guard, read_yaml(file), str(file))
    return override(guard, changes)
