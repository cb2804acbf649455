"""A Crazyflie has no failsafe to hand over to: without setpoints it falls. So this lands it."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

from liqnav_core.geometry import Command, Vector3, wrap_angle
from liqnav_policy.vehicles.backend import VehicleState
from liqnav_policy.vehicles.link_watch import LinkWatch
from liqnav_policy.vehicles.motion import Motion, Quaternion
from liqnav_policy.vehicles.settings import VehicleSettings

ARMED, CAN_FLY, FLYING, TUMBLED = 2, 8, 16, 32  # bits of the supervisor's status
MIN_HEIGHT = 0.1  # m above the floor
MAX_HEIGHT_LEAD = 0.3  # m between the height asked for and the height flown
TOUCHDOWN_HEIGHT = 0.04  # m above the floor
LANDING_SPEED = 0.3  # m/s
MIN_LANDING_TIME = 1.0  # s
LANDING_STEP = 0.05  # s; keeps the requests in order, and behind the last setpoint
WRONG_TURN = 0.5  # rad against the command that show a reversed yaw sign
MIN_TURN_RATE = 0.05  # rad/s


class Radio(Protocol):
    @property
    def can_land(self) -> bool: ...

    def hover(self, forward: float, left: float, yaw_rate: float, height: float) -> None: ...
    def land(self, height: float, seconds: float) -> None: ...
    def end_setpoints(self) -> None: ...


class Crazyflie:
    def __init__(self, radio: Radio, settings: VehicleSettings) -> None:
        self._radio, self._settings = radio, settings
        self._watch = LinkWatch(settings)
        self._supervisor = 0
        self._motion: Motion | None = None
        self._motion_stamp, self._motion_is_new = 0.0, False
        self._height: float | None = None  # asked for; None while no setpoints are sent
        self._sent_at = self._yaw_rate = self._wrong_turn = 0.0
        self._landing_steps: deque[Callable[[], None]] = deque()
        self._landing_until: float | None = None

    @property
    def is_handed_over(self) -> bool:
        return self._height is None and not self._landing_steps

    def receive_status(self, supervisor: int, now: float) -> None:
        self._supervisor = supervisor
        self._watch.heartbeat(now)

    def receive_pose(self, position: Vector3, orientation: Quaternion, stamp: float, now: float) -> None:
        still = (0.0, 0.0, 0.0)
        motion, before = Motion(position, orientation, still, still), self._motion
        if not motion.is_valid:
            return
        if before is not None and 0 < (seconds := stamp - self._motion_stamp) < 1:
            east, north, up = ((new - old) / seconds for new, old in zip(position, before.position, strict=True))
            turn = wrap_angle(motion.yaw - before.yaw)
            motion = Motion.from_enu(position, orientation, (east, north, up), (0.0, 0.0, turn / seconds))
            self._check_turn(turn)
        self._motion, self._motion_stamp, self._motion_is_new = motion, stamp, True
        self._watch.telemetry(now)

    def poll(self, now: float) -> tuple[VehicleState, Motion | None]:
        motion, self._motion_is_new = self._motion if self._motion_is_new else None, False
        if problem := self._watch.problem(now):
            return VehicleState(detail=problem), None
        if self._landing_until is not None and now < self._landing_until:
            mode, obstacle = "landing", self._obstacle() or "landing, since commands stopped"
        else:
            mode, obstacle = "flying" if self._supervisor & FLYING else "not flying", self._obstacle()
        return VehicleState.heard(bool(self._supervisor & ARMED), mode, obstacle), motion

    def send(self, setpoint: Command | None, now: float) -> None:
        if self._landing_steps:
            if now - self._sent_at >= LANDING_STEP:
                self._sent_at = now
                self._landing_steps.popleft()()
        elif self._motion is None:
            return
        elif setpoint is not None and not self._obstacle():
            self._fly(setpoint, self._motion.position[2], now)
        elif self._height is not None:
            self._land(self._motion.position[2], now)

    def _obstacle(self) -> str:
        if self._wrong_turn > WRONG_TURN:
            return "it turned against the command; change crazyflie_reverse_yaw and restart this node"
        if self._supervisor & TUMBLED or not self._supervisor & CAN_FLY:
            return "stopped or tumbled"
        if self._motion is None:
            return "no pose; turn on Crazyswarm2's pose topic"
        if self._height is None and not self._radio.can_land:
            return "Crazyswarm2's land and notify_setpoints_stop services are missing"
        # A setpoint would start the motors, and the status lags a landing by seconds.
        low = self._height is None and self._motion.position[2] < self._settings.crazyflie_floor + MIN_HEIGHT
        return "on the ground; take off first" if low or not self._supervisor & FLYING else ""

    def _fly(self, setpoint: Command, flown_height: float, now: float) -> None:
        height = flown_height if self._height is None else self._height + setpoint.up * (now - self._sent_at)
        height = min(max(height, flown_height - MAX_HEIGHT_LEAD), flown_height + MAX_HEIGHT_LEAD)
        self._height = max(height, self._settings.crazyflie_floor + MIN_HEIGHT)
        self._sent_at, self._yaw_rate, self._landing_until = now, setpoint.yaw_rate, None
        sign = -1 if self._settings.crazyflie_reverse_yaw else 1
        self._radio.hover(setpoint.forward, setpoint.left, sign * setpoint.yaw_rate, self._height)

    def _land(self, flown_height: float, now: float) -> None:
        self._height, self._yaw_rate, self._sent_at = None, 0.0, now
        if not self._supervisor & FLYING:
            self._landing_steps.append(self._radio.end_setpoints)  # a landing would start the motors
            return
        touchdown = self._settings.crazyflie_floor + TOUCHDOWN_HEIGHT
        seconds = max((flown_height - touchdown) / LANDING_SPEED, MIN_LANDING_TIME)
        self._landing_until = now + seconds

        def land() -> None:
            self._radio.land(touchdown, seconds)

        # Ending the setpoints with no landing planned stops the motors. The repeat covers a first request that was
        # lost or overtaken by a setpoint; a landing under way ignores it.
        self._landing_steps.extend([land, self._radio.end_setpoints, land])

    def _check_turn(self, turn: float) -> None:
        if abs(self._yaw_rate) >= MIN_TURN_RATE:
            self._wrong_turn = max(self._wrong_turn + (-turn if self._yaw_rate > 0 else turn), 0.0)
