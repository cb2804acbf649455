"""Whether PX4's or ArduPilot's position can be flown by."""

import math
from typing import Any

from pymavlink.dialects.v20 import all as mav

REPORTS = {"px4": mav.MAVLINK_MSG_ID_ESTIMATOR_STATUS, "ardupilot": mav.MAVLINK_MSG_ID_EKF_STATUS_REPORT}
GPS, SENSORS = mav.MAVLINK_MSG_ID_GPS_RAW_INT, mav.MAVLINK_MSG_ID_SYS_STATUS
# The two autopilots' flags agree up to the tenth. PX4 sets CONST_POS_MODE in a very calm hover, so it is no sign.
ESTIMATED = mav.ESTIMATOR_ATTITUDE | mav.ESTIMATOR_VELOCITY_HORIZ
LOCATED = mav.ESTIMATOR_POS_HORIZ_REL | mav.ESTIMATOR_POS_HORIZ_ABS
TROUBLED = {"px4": mav.ESTIMATOR_GPS_GLITCH, "ardupilot": mav.EKF_CONST_POS_MODE | mav.EKF_UNINITIALIZED | 1 << 15}
ARDUPILOT_SOURCES = {
    "external odometry": mav.MAV_SYS_STATUS_SENSOR_VISION_POSITION,
    "optical flow": mav.MAV_SYS_STATUS_SENSOR_OPTICAL_FLOW,
}
RECKONING = 12.0  # s; longer than either goes on calling itself healthy with no source


class EstimatorWatch:
    """Both reckon on for 5 to 10 s before their flags change, so a source's loss and its rejection count too."""

    def __init__(self) -> None:
        self._working_at: dict[str, float] = {}

    def trouble(self, autopilot: str, report: Any, gps: Any, sensors: Any, now: float) -> str:
        """Takes the latest of each message, or None. Empty while all is well."""
        if report is None:
            return "it has not said that its estimator is healthy"
        working = _sources(autopilot, report, gps, sensors)
        self._working_at |= {name: now for name, works in working.items() if works}
        if report.flags & ESTIMATED != ESTIMATED or not report.flags & LOCATED or report.flags & TROUBLED[autopilot]:
            return "its estimator has no good position"
        if (report.pos_horiz_ratio if autopilot == "px4" else report.pos_horiz_variance) > 1:
            return "its estimator rejects the position that it is given"
        for name, works in working.items():
            if not works and now - self._working_at.get(name, -math.inf) < RECKONING:
                return f"its estimator has lost its {name}"
        return ""


def _sources(autopilot: str, report: Any, gps: Any, sensors: Any) -> dict[str, bool]:
    """Whether each works. A GPS that comes and goes indoors is left out while something else is flown by."""
    if autopilot == "px4":
        found = {"position source": bool(report.flags & mav.ESTIMATOR_PRED_POS_HORIZ_REL)}
        uses_gps = report.flags & mav.ESTIMATOR_PRED_POS_HORIZ_ABS
    else:
        healthy = sensors.onboard_control_sensors_enabled & sensors.onboard_control_sensors_health if sensors else 0
        found = {name: bool(healthy & bit) for name, bit in ARDUPILOT_SOURCES.items() if sensors}
        uses_gps = not any(found.values())
    return found | ({"GPS": gps.fix_type >= mav.GPS_FIX_TYPE_3D_FIX} if gps and uses_gps else {})
