"""A multirotor in PyBullet, moved only by its rotors' forces, drag and gravity."""

import math
import weakref
from collections.abc import Sequence

from liqnav_core.airframe import GRAVITY, Airframe
from liqnav_core.geometry import Vector3
from liqnav_sim.pybullet_loader import load_pybullet
from liqnav_sim.vehicle.state import VehicleState, along

_BASE = -1
_ORIGIN = (0.0, 0.0, 0.0)


class Multirotor:
    def __init__(self, airframe: Airframe, step_rate: float, motor_gains: Sequence[float] = ()) -> None:
        """`motor_gains` multiply each rotor's thrust and torque."""
        self.airframe = airframe
        self._max_thrusts = [airframe.max_rotor_thrust * gain for gain in motor_gains or [1.0] * len(airframe.rotors)]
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
        self._hubs = [(*rotor.position, 0.0) for rotor in airframe.rotors]
        self._reactions: list[float] = airframe.allocation()[3].tolist()
        self._motor_response = 1 - math.exp(-1 / (step_rate * airframe.motor.lag))
        self.reset(_ORIGIN, 0.0)

    def reset(self, position: Sequence[float], yaw: float) -> None:
        """Put the vehicle at rest, with its rotors at hover speed."""
        orientation = (0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
        self._bullet.resetBasePositionAndOrientation(self._body, position, orientation, self._client)
        self._bullet.resetBaseVelocity(self._body, _ORIGIN, _ORIGIN, self._client)
        self.rotor_speeds = [self.airframe.hover_speed] * len(self._hubs)
        self.state = self._read_state()

    def step(self, motor_commands: Sequence[float]) -> None:
        """Advance one step. Commands, like `rotor_speeds`, are shares of the motors' top speed."""
        bullet, body, client = self._bullet, self._body, self._client
        yaw_torque = 0.0
        for index, command in enumerate(motor_commands):
            self.rotor_speeds[index] += self._motor_response * (min(max(command, 0.0), 1.0) - self.rotor_speeds[index])
            thrust = self._max_thrusts[index] * self.rotor_speeds[index] ** 2
            yaw_torque += self._reactions[index] * thrust
            bullet.applyExternalForce(body, _BASE, (0, 0, thrust), self._hubs[index], bullet.LINK_FRAME, client)
        airspeed = along(self.state.axes, self.state.velocity)
        drag = [-coefficient * speed for coefficient, speed in zip(self.airframe.drag, airspeed, strict=True)]
        bullet.applyExternalForce(body, _BASE, drag, _ORIGIN, bullet.LINK_FRAME, client)
        # PyBullet versions disagree on the frame of a base torque given in LINK_FRAME.
        torque = [yaw_torque * component for component in self.state.axes[2]]
        bullet.applyExternalTorque(body, _BASE, torque, bullet.WORLD_FRAME, client)
        bullet.stepSimulation(client)
        self.state = self._read_state()

    def _read_state(self) -> VehicleState:
        position, quaternion = self._bullet.getBasePositionAndOrientation(self._body, self._client)
        velocity: Vector3
        velocity, spin = self._bullet.getBaseVelocity(self._body, self._client)
        matrix = self._bullet.getMatrixFromQuaternion(quaternion)
        axes = matrix[0::3], matrix[1::3], matrix[2::3]
        return VehicleState(position, quaternion, axes, velocity, along(axes, spin))
