"""A multirotor in PyBullet, moved only by its rotors' forces, drag and gravity."""

import math
import weakref
from collections.abc import Sequence

from liqnav_core.airframe import GRAVITY, Airframe
from liqnav_core.gap import Gap, response
from liqnav_core.geometry import Vector3
from liqnav_sim.pybullet_loader import load_pybullet
from liqnav_sim.vehicle.state import VehicleState, along, in_world

_BASE = -1
_DEGREE = math.radians(1)
_ORIGIN = (0.0, 0.0, 0.0)


class Multirotor:
    def __init__(self, airframe: Airframe, step_rate: float, gap: Gap | None = None) -> None:
        """With no gap at all it is ideal: its rotors do not kick, whatever the airframe says. It never delays."""
        gap = gap or Gap(yaw_lead=0)
        self.airframe = airframe = gap.applied_to(airframe)
        most, lag, reactions = airframe.max_rotor_thrust, airframe.motor.lag, airframe.allocation()[3].tolist()
        self._rotors: list[tuple[float, float, float, float]] = [
            (most * gain, *rotor.position, reaction)
            for gain, rotor, reaction in zip(gap.gains_for(airframe), airframe.rotors, reactions, strict=True)
        ]
        self._responses = response(lag, step_rate), response(lag * gap.braking, step_rate)
        self._kick = 2 * most * airframe.hover_speed * airframe.motor.yaw_lead * step_rate
        self._sag, self._hover_load, self._damping = gap.battery_sag, airframe.hover_speed**2, gap.damping
        self._bullet = bullet = load_pybullet()
        self._client = client = bullet.connect(bullet.DIRECT)
        weakref.finalize(self, bullet.disconnect, client)
        bullet.setGravity(0, 0, -GRAVITY, client)
        bullet.setTimeStep(1 / step_rate, client)
        self._body = bullet.createMultiBody(airframe.mass, physicsClientId=client)
        # Bullet's own damping is on by default, and would add to the airframe's drag.
        bullet.changeDynamics(
            self._body, _BASE, localInertiaDiagonal=airframe.inertia, linearDamping=0, angularDamping=0,
            physicsClientId=client,
        )  # fmt: skip
        self.wind: Vector3 = _ORIGIN
        self.reset(_ORIGIN, 0.0)

    def reset(self, position: Sequence[float], yaw: float) -> None:
        """Put the vehicle at rest, with its rotors at hover speed."""
        orientation = (0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
        self._bullet.resetBasePositionAndOrientation(self._body, position, orientation, self._client)
        self._bullet.resetBaseVelocity(self._body, _ORIGIN, _ORIGIN, self._client)
        self.rotor_speeds = [self.airframe.hover_speed] * len(self._rotors)
        self.state = self._read_state()

    def halt(self) -> None:
        """Stop dead, where it is."""
        self._bullet.resetBaseVelocity(self._body, _ORIGIN, _ORIGIN, self._client)
        self.state = self._read_state()

    def step(self, motor_commands: Sequence[float], gust: Sequence[float] = _ORIGIN) -> None:
        """Advance one step. Commands, like `rotor_speeds`, are shares of the motors' top speed. `gust` is in °/s²."""
        bullet, body, client, speeds = self._bullet, self._body, self._client, self.rotor_speeds
        supply = 1 - self._sag * (math.hypot(*speeds) ** 2 / len(speeds) - self._hover_load)
        (p, q, r), (ix, iy, iz), (dx, dy, dz) = self.state.rates, self.airframe.inertia, self._damping
        gx, gy, gz = gust
        lift, roll, pitch, yaw = (
            0.0,
            ix * (gx * _DEGREE - dx * p),
            iy * (gy * _DEGREE - dy * q),
            iz * (gz * _DEGREE - dz * r),
        )
        for index, (command, (most, x, y, reaction)) in enumerate(zip(motor_commands, self._rotors, strict=True)):
            to_go = supply * (0.0 if command < 0.0 else 1.0 if command > 1.0 else command) - speeds[index]
            change = self._responses[to_go <= 0] * to_go
            speeds[index] = speed = speeds[index] + change
            thrust = most * speed * speed
            lift += thrust
            roll += y * thrust
            pitch -= x * thrust
            yaw += reaction * (thrust + self._kick * change)
        (_, _, axes, (vx, vy, vz), _), (wx, wy, wz), drag = self.state, self.wind, self.airframe.drag
        forward, left, up = along(axes, (vx - wx, vy - wy, vz - wz))
        force = -drag[0] * forward, -drag[1] * left, lift - drag[2] * up
        bullet.applyExternalForce(body, _BASE, force, _ORIGIN, bullet.LINK_FRAME, client)
        # PyBullet versions disagree on the frame of a base torque given in LINK_FRAME.
        bullet.applyExternalTorque(body, _BASE, in_world(axes, (roll, pitch, yaw)), bullet.WORLD_FRAME, client)
        bullet.stepSimulation(client)
        self.state = self._read_state()

    def _read_state(self) -> VehicleState:
        bullet, body, client = self._bullet, self._body, self._client
        position, quaternion = bullet.getBasePositionAndOrientation(body, client)
        velocity: Vector3
        velocity, spin = bullet.getBaseVelocity(body, client)
        xx, xy, xz, yx, yy, yz, zx, zy, zz = bullet.getMatrixFromQuaternion(quaternion)
        axes = (xx, yx, zx), (xy, yy, zy), (xz, yz, zz)
        return VehicleState(position, quaternion, axes, velocity, along(axes, spin))
