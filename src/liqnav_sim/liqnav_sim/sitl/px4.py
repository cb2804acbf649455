"""PX4 on our physics, through its MAVLink simulator interface."""

import math
import secrets
import shutil
import socket
import time
from collections.abc import Mapping

import numpy as np
from pymavlink.dialects.v20 import all as mav

from liqnav_core.airframe import Airframe
from liqnav_core.errors import InputError
from liqnav_sim.sitl.body import Body
from liqnav_sim.sitl.frames import MAGNETIC_FIELD, air_pressure, frd, ned, on_the_globe
from liqnav_sim.sitl.mavlink_autopilot import READ_BYTES, TARGET, MavlinkAutopilot, codec
from liqnav_sim.sitl.program import PATIENCE
from liqnav_sim.sitl.tuning import tuning_for
from liqnav_sim.vehicle.state import VehicleState, along

AUTOSTART = 22999  # in the range that PX4 leaves to users' airframes
SIMULATOR_PORT = 4560  # plus the instance
MAX_ROTORS = 12
MIXER = math.sqrt(0.5), math.sqrt(0.5), 1.0  # its allocation's largest entry for each axis
IMU_FIELDS, ALL_FIELDS = 0b11_1111, 0b1_1011_1111_1111  # of HIL_SENSOR
SLOW_SENSORS = 5  # samples of the IMU for each of the compass and the barometer
COMPASS_NOISE, BAROMETER_NOISE = 0.002, 0.01  # gauss and hPa
GPS_NOISE, GPS_VELOCITY_NOISE, GPS_INTERVAL = 0.05, 0.03, 100_000  # m, m/s and µs
BOOTING, SKIPPED = 0.002, 0.25  # s to wait for motors before it has sent any, and for a sample that it passes over
COMPLAINTS = ("Preflight Fail", "Arming denied")


class Px4(MavlinkAutopilot):
    name, expected, rate = "PX4", "PX4's build/px4_sitl_default/bin/px4", 240
    modes = {"pilot": 3, "computer": 6}  # noqa: RUF012
    odometry_frame, takes_off_by_setpoint = mav.MAV_FRAME_LOCAL_NED, True
    estimator_report = mav.MAVLINK_MSG_ID_ESTIMATOR_STATUS
    arming_throttle = 0.5  # moving it later would end Offboard
    flat_battery = {"SIM_BAT_DRAIN": 1.0, "SIM_BAT_MIN_PCT": 0.0}  # noqa: RUF012

    @classmethod
    def parameters(cls, airframe: Airframe, indoors: bool) -> dict[str, float]:
        if len(airframe.rotors) > MAX_ROTORS:
            raise InputError(f"{airframe.name}: PX4 flies up to {MAX_ROTORS} rotors")
        tuning, found = tuning_for(airframe), dict[str, float]()
        for number, rotor in enumerate(airframe.rotors):
            reaction = airframe.motor.torque_per_thrust * (1 if rotor.spin == "ccw" else -1)
            found |= {f"CA_ROTOR{number}_PX": rotor.position[0], f"CA_ROTOR{number}_PY": -rotor.position[1]}
            found |= {f"CA_ROTOR{number}_KM": reaction, f"PWM_MAIN_FUNC{number + 1}": 101 + number}
        for axis, name in enumerate(("ROLL", "PITCH", "YAW")):
            for term, gains in zip("PID", tuning[2:], strict=True):
                found[f"MC_{name}RATE_{term}"] = gains[axis] / MIXER[axis]
        found |= dict.fromkeys(("MC_ROLL_P", "MC_PITCH_P"), min(airframe.gains.attitude, 6.5))
        found |= {"CA_AIRFRAME": 0, "CA_ROTOR_COUNT": len(airframe.rotors), "THR_MDL_FAC": tuning.expo}
        found |= {"MPC_THR_HOVER": tuning.hover, "MPC_THR_MIN": min(0.12, tuning.hover / 3)}
        found |= {"IMU_INTEG_RATE": cls.rate, "EKF2_MULTI_IMU": 0, "SENS_IMU_MODE": 1, "SDLOG_MODE": -1}
        found |= {"COM_LOW_BAT_ACT": 2, "NAV_RCL_ACT": 3, "COM_RC_OVERRIDE": 3}  # as the preflight check advises
        return found | (
            {"EKF2_EV_CTRL": 15, "EKF2_HGT_REF": 3, "EKF2_GPS_CTRL": 0, "SYS_HAS_GPS": 0} if indoors else {}
        )

    def _start(self, parameters: Mapping[str, float]) -> None:
        """With its own start-up script, and an airframe file and MAVLink links of ours."""
        program, built = self.program, self.program.path.parent.parent / "etc"
        if not (built / "init.d-posix/rcS").is_file():
            raise InputError(f"sitl: {program.path} has no {built}/init.d-posix/rcS; it must be {self.expected}")
        scripts = (
            shutil.copytree(built, program.folder / "data", ignore=shutil.ignore_patterns("extras")) / "init.d-posix"
        )
        settings = [f"param set {name} {value:.9g}" for name, value in {**parameters, "MAV_SYS_ID": TARGET[0]}.items()]
        (scripts / f"airframes/{AUTOSTART}_liqnav").write_text(
            "\n".join([". ${R}etc/init.d/rc.mc_defaults", *settings])
        )
        links = (14570, "minimal", self.pilot_line), (14580, "onboard", self.companion_line)
        (scripts / "px4-rc.mavlink").write_text(
            "".join(f"mavlink start -u {port} -r 90000 -m {mode} -o {line.port}\n" for port, mode, line in links)
        )
        instance = 1000 + secrets.randbelow(20_000)  # it names a lock and a socket in /tmp, which others share
        listener = program.open(socket.SOCK_STREAM, SIMULATOR_PORT + instance)
        listener.listen()
        ignored = dict.fromkeys(("PX4_SIM_MODEL", "PX4_SIMULATOR", "PX4_SIM_HOSTNAME", "PX4_SIM_HOST_ADDR"), "")
        program.start(
            ["-d", "-i", str(instance), str(scripts.parent)],
            ignored | {"PX4_SIM_SPEED_FACTOR": "", "PX4_SYS_AUTOSTART": str(AUTOSTART)},
            [f"/tmp/px4_lock-{instance}", f"/tmp/px4-sock-{instance}"],
        )
        program.await_readable(listener)
        self._socket = program.keep(listener.accept()[0])
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._codec, self._unsent, self._rng = codec(self), b"", np.random.default_rng(0)
        self._motors, self._answered_at, self._has_answered = [0.0] * len(self.airframe.rotors), time.monotonic(), False
        self._samples, self._fixed_at, self._satellites = 0, 0, 14

    def write(self, data: bytes) -> None:
        self._unsent += data

    def exchange(self, body: Body, microseconds: int) -> list[float]:
        state, self._samples = body.state, self._samples + 1
        fields, field, pressure = IMU_FIELDS, [0.0] * 3, 0.0
        if self._samples % SLOW_SENSORS == 0:
            fields, pressure = ALL_FIELDS, self._rng.normal(air_pressure(state.position[2]), BAROMETER_NOISE)
            field = self._rng.normal(frd(along(state.axes, MAGNETIC_FIELD)), COMPASS_NOISE).tolist()
        self._codec.hil_sensor_send(microseconds, *frd(body.force), *frd(body.gyro), *field, pressure, 0, 0, 20, fields)
        try:
            self._socket.sendall(self._unsent)
            self._unsent = b""
            self._await_motors(microseconds)
        except ConnectionError:
            raise self.program.failure("closed the simulator's link") from None
        return self._motors

    def _await_motors(self, microseconds: int) -> None:
        while self.program.is_readable(self._socket, SKIPPED if self._has_answered else BOOTING):
            if not (data := self._socket.recv(READ_BYTES)):
                raise ConnectionError
            for message in self._codec.parse_buffer(data) or ():
                if message.get_msgId() == mav.MAVLINK_MSG_ID_HIL_ACTUATOR_CONTROLS:
                    if not message.flags & 1:
                        raise InputError(f"sitl: {self.program.path} was built without lockstep, which it needs here")
                    self._motors = message.controls[: len(self._motors)]
                    self._answered_at, self._has_answered = time.monotonic(), True
                    if message.time_usec >= microseconds:
                        return
        if time.monotonic() - self._answered_at > PATIENCE:
            raise self.program.silent()

    def locate(self, state: VehicleState, microseconds: int) -> None:
        if self.indoors:
            self._codec.send(self._odometry(state, microseconds))
        elif microseconds - self._fixed_at >= GPS_INTERVAL:
            self._fixed_at, place = microseconds, self._rng.normal(state.position, GPS_NOISE).tolist()
            north, east, down = (round(100 * v) for v in self._rng.normal(ned(state.velocity), GPS_VELOCITY_NOISE))
            fix = mav.GPS_FIX_TYPE_3D_FIX if self._satellites else mav.GPS_FIX_TYPE_NO_FIX
            motion = round(math.hypot(north, east)), north, east, down, 65535
            self._codec.hil_gps_send(microseconds, fix, *on_the_globe(place), 30, 40, *motion, self._satellites)

    def lose_gps(self) -> None:
        self._satellites = 0

    def hold_sticks(self, throttle: float) -> None:
        self.station.manual_control_send(TARGET[0], 0, 0, round(1000 * throttle), 0, 0)

    def begin_take_off(self, height: float) -> None:
        """In Offboard, a setpoint above it is enough."""

    def complaints(self, said: list[str]) -> list[str]:
        """It prints them, and sends only their numbers."""
        return [line.rpartition("] ")[2] for line in self.program.output() if any(map(line.count, COMPLAINTS))]
