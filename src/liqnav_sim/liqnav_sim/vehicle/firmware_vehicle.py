"""A multirotor whose rate loop is the C firmware. It and the velocity loop above it run at 720 Hz."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from liqnav_core.airframe import Airframe
from liqnav_core.disturbances import Gyro, Turbulence
from liqnav_core.gap import RATE_LOOP_HZ, DelayLine, Gap
from liqnav_core.geometry import Command, Vector3
from liqnav_firmware.uart import BAUD, Noise, PtyWire, Uart, Wire
from liqnav_sim.timing import TICK_RATE
from liqnav_sim.vehicle.board import new_device, open_serial_port
from liqnav_sim.vehicle.physics import Multirotor
from liqnav_sim.vehicle.state import CALM, VehicleState
from liqnav_sim.vehicle.stick_pilot import CENTRED, StickPilot


class FirmwareVehicle:
    def __init__(self, airframe: Airframe, gap: Gap) -> None:
        """The firmware and the velocity loop are tuned for `airframe`, and know nothing of the gap."""
        self.airframe, self._gap = airframe, gap
        self.body = Multirotor(airframe, RATE_LOOP_HZ, gap)
        self.device, self.pilot_wants_pid = new_device(airframe), False
        self.uart: Uart | None = None
        self.reset((0.0, 0.0, 0.0), 0.0, np.random.default_rng(0))

    def connect(self, wire: Wire, key: bytes, baud: int = BAUD, noise: Noise | None = None) -> None:
        """Start the firmware afresh, with a key and with its UART on this wire."""
        self.device = new_device(self.airframe, key)
        self.uart = Uart(self.device, wire, baud, noise)

    def serve(self, link: Path | None, key: str | Path | None, baud: int, loss: float) -> PtyWire:
        """Put the UART on a pseudo-terminal. A user who has no key yet is given one."""
        wire, secret = open_serial_port(link, key)
        self.connect(wire, secret, baud, Noise(loss))
        return wire

    @property
    def state(self) -> VehicleState:
        return self.body.state

    def reset(self, position: Sequence[float], yaw: float, rng: np.random.Generator, wind: Vector3 = CALM) -> None:
        """The firmware keeps its graphs. It is disarmed for a tick, so its telemetry has a hole at the jump."""
        self.idle()
        self.body.reset(position, yaw)
        self.pilot, self._halted = StickPilot(self.airframe, wind), False
        self._delay = DelayLine(self.body.airframe.motor.delay, np.array(self.body.rotor_speeds))
        self._gyro, self._gusts = Gyro(self.airframe, self._gap, 1, rng), Turbulence(self._gap, 1, rng)

    def step(self, command: Command, wind: Vector3) -> None:
        self.body.wind = wind
        for _ in range(RATE_LOOP_HZ // TICK_RATE):
            if self._halted:
                self.idle()
            else:
                self.tick(command)

    def halt(self) -> None:
        self._halted = True
        self.body.halt()

    def tick(self, command: Command, sticks: Vector3 = CENTRED) -> None:
        """`sticks`, in °/s, are added to the rates that the velocity loop asks for."""
        before = self.body.state
        setpoint, throttle = self.pilot.sticks(command, before, sticks)
        gyro = self._gyro(np.degrees([before.rates]), np.array([self.body.rotor_speeds]))[0]
        motors = self.device.tick(setpoint, gyro.tolist(), throttle, True, self.pilot_wants_pid)
        wanted = self._delay(self.airframe.motor.speed_share(np.array(motors)))
        self.body.step(wanted.tolist(), self._gusts()[0].tolist())
        self.pilot.feel(before, self.body.state)
        if self.uart:
            self.uart.tick()

    def idle(self) -> None:
        """A tick in which the vehicle is disarmed and does not move."""
        self.device.tick(CENTRED, CENTRED, 0.0, armed=False)
        if self.uart:
            self.uart.tick()
