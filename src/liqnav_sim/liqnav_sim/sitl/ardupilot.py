"""ArduCopter on our physics, through its JSON interface."""

import math
import struct
from collections.abc import Mapping

from pymavlink.dialects.v20 import all as mav

from liqnav_core.airframe import Airframe
from liqnav_core.errors import InputError
from liqnav_sim.sitl.body import Body
from liqnav_sim.sitl.frames import ORIGIN, attitude, frd, ned
from liqnav_sim.sitl.mavlink_autopilot import TARGET, MavlinkAutopilot
from liqnav_sim.sitl.program import LOOPBACK
from liqnav_sim.sitl.tuning import tuning_for
from liqnav_sim.vehicle.state import VehicleState

SERVOS = struct.Struct("<HHI16H")  # a magic number, the frame rate, the frame's count, and pulses in µs
MAGIC = 18458, 29569  # with 16 pulses, and with 32
# Its parser takes no space after a colon.
SENSORS = (
    '\n{"timestamp":%.6f,"imu":{"gyro":[%.6f,%.6f,%.6f],"accel_body":[%.5f,%.5f,%.5f]},"position":[%.5f,%.5f,%.5f],'
    '"quaternion":[%.7f,%.7f,%.7f,%.7f],"velocity":[%.5f,%.5f,%.5f],"no_time_sync":1}\n'
)
IDLE, MIXER = 0.1, 0.5  # MOT_SPIN_MIN, and its mixer's largest entry
# By FRAME_CLASS and FRAME_TYPE, each motor's degrees clockwise from the nose, and the motors that turn clockwise.
FRAMES = {
    (1, 1): ((45, -135, -45, 135), {3, 4}),
    (1, 3): ((45, -135, -45, 135), {1, 2}),
    (1, 0): ((90, -90, 0, 180), {3, 4}),
    (1, 6): ((90, -90, 0, 180), {1, 2}),
    (2, 1): ((90, -90, -30, 150, 30, -150), {1, 3, 6}),
    (2, 0): ((0, 180, -120, 60, -60, 120), {1, 3, 6}),
    (3, 1): ((22.5, -157.5, 67.5, 157.5, -22.5, -112.5, -67.5, 112.5), {1, 2, 7, 8}),
    (3, 0): ((0, 180, 45, 135, -45, -135, -90, 90), {1, 2, 7, 8}),
}
EXTERNAL = 6  # an EK3_SRC value
# What a calibration would have stored, for the compasses that the program simulates.
COMPASSES = {
    f"COMPASS_OFS{n}_{axis}": value for n in ("", 2, 3) for axis, value in zip("XYZ", (5, 13, -18), strict=True)
}


def frame_of(airframe: Airframe) -> tuple[tuple[int, int], list[int]]:
    """Its FRAME_CLASS and FRAME_TYPE, and the output that drives each rotor."""
    for frame, (angles, clockwise) in FRAMES.items():
        outputs = [
            output
            for rotor in airframe.rotors
            for output, angle in enumerate(angles)
            if (rotor.spin == "cw") == (output + 1 in clockwise)
            and abs(math.remainder(angle + math.degrees(math.atan2(*rotor.position[::-1])), 360)) < 89 / len(angles)
        ]
        if sorted(outputs) == list(range(len(angles))) and len(angles) == len(airframe.rotors):
            return frame, outputs
    raise InputError(f"{airframe.name}: its rotors fit none of ArduCopter's X and + frames with 4, 6 or 8")


class ArduPilot(MavlinkAutopilot):
    """The program makes its own barometer, compass and GPS from the true state."""

    name, expected, rate = "ArduPilot", "ArduPilot's build/sitl/bin/arducopter", 480
    modes = {"pilot": 5, "computer": 4}  # noqa: RUF012
    odometry_frame, takes_off_by_setpoint = mav.MAV_FRAME_LOCAL_FRD, False
    estimator_report = mav.MAVLINK_MSG_ID_EKF_STATUS_REPORT
    origin_first = 2.0  # it then takes its height for the ground's, and would add that to every later one
    flat_battery = {"SIM_BATT_VOLTAGE": 9.5}  # noqa: RUF012

    @classmethod
    def parameters(cls, airframe: Airframe, indoors: bool) -> dict[str, float]:
        tuning, ((frame_class, frame_type), _) = tuning_for(airframe, IDLE), frame_of(airframe)
        found: dict[str, float] = {"FRAME_CLASS": frame_class, "FRAME_TYPE": frame_type, **COMPASSES}
        for axis, name in enumerate(("RLL", "PIT", "YAW")):
            for term, gains in zip("PID", tuning[2:], strict=True):
                found[f"ATC_RAT_{name}_{term}"] = gains[axis] / MIXER
        found |= dict.fromkeys(("ATC_ANG_RLL_P", "ATC_ANG_PIT_P"), min(airframe.gains.attitude, 4.5))
        found |= {"INS_GYRO_FILTER": 60, "ATC_RAT_RLL_FLTD": 30, "ATC_RAT_PIT_FLTD": 30, "ATC_RAT_YAW_FLTE": 0}
        found |= {"MOT_THST_EXPO": tuning.expo, "MOT_THST_HOVER": tuning.hover, "MOT_SPIN_MAX": 1}
        found |= {"MOT_SPIN_ARM": IDLE / 2, "MOT_SPIN_MIN": IDLE, "MOT_PWM_MIN": 1000, "MOT_PWM_MAX": 2000}
        found |= {"PSC_ACCZ_P": tuning.hover, "PSC_ACCZ_I": 2 * tuning.hover, "SCHED_LOOP_RATE": cls.rate // 2}
        found |= {"LOG_BACKEND_TYPE": 0, "TERRAIN_ENABLE": 0, "SIM_TERRAIN": 0, "SIM_RATE_HZ": cls.rate}
        found |= {"BATT_MONITOR": 4, "BATT_LOW_VOLT": 10.5, "BATT_FS_LOW_ACT": 1, "FS_THR_ENABLE": 3}  # both land
        if not indoors:
            return found | {"EK3_SRC1_POSZ": 3}  # a barometer's zero would be the ground, and not the scene's
        sources = {f"EK3_SRC1_{name}": EXTERNAL for name in ("POSXY", "POSZ", "VELXY", "VELZ", "YAW")}
        return found | sources | {"VISO_TYPE": 1, "GPS1_TYPE": 0, "GPS_TYPE": 0, "COMPASS_ENABLE": 0}

    def _start(self, parameters: Mapping[str, float]) -> None:
        program, self._outputs = self.program, frame_of(self.airframe)[1]
        self._socket, self._count = program.open(), -1
        (program.folder / "liqnav.parm").write_text(
            "".join(f"{key} {value:.9g}\n" for key, value in parameters.items())
        )
        lines = [f"udpclient:{LOOPBACK}:{line.port}" for line in (self.pilot_line, self.companion_line)]
        program.start(
            [
                *("--model=JSON", "--defaults=liqnav.parm", f"--home={','.join(map(str, ORIGIN))},0"),
                *(f"--serial0={lines[0]}", f"--serial1={lines[1]}", f"--sim-port-out={self._socket.getsockname()[1]}"),
            ]
        )
        self._receive()

    def exchange(self, body: Body, microseconds: int) -> list[float]:
        state = body.state
        imu, motion = (
            (*frd(body.gyro), *frd(body.force)),
            (*ned(state.position), *attitude(state), *ned(state.velocity)),
        )
        self._socket.sendto((SENSORS % (microseconds / 1e6, *imu, *motion)).encode(), self._caller)
        pulses = self._receive()
        return [(pulses[output] - 1000) / 1000 for output in self._outputs]

    def _receive(self) -> list[int]:
        while True:
            data, self._caller = self.program.receive(self._socket)
            magic, _, count, *pulses = SERVOS.unpack_from(data.ljust(SERVOS.size))
            if magic not in MAGIC:
                raise self.program.failure("sent the simulator something other than servo outputs")
            if count != self._count:  # it repeats itself each second that it waits
                self._count = count
                return pulses

    def locate(self, state: VehicleState, microseconds: int) -> None:
        if self.indoors:
            self.station.send(self._odometry(state, microseconds))

    def lose_gps(self) -> None:
        self.set_parameters({"SIM_GPS1_ENABLE": 0, "SIM_GPS_DISABLE": 1})  # its name from 4.7 on, and before

    def hold_sticks(self, throttle: float) -> None:
        self.station.rc_channels_override_send(*TARGET, 1500, 1500, 1000 + round(1000 * throttle), 1500, 0, 0, 0, 0)

    def begin_take_off(self, height: float) -> None:
        self.command(mav.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, height)

    def complaints(self, said: list[str]) -> list[str]:
        return [text for text in said if text.startswith(("PreArm", "Arm", "Config Error", "Mode change"))]
