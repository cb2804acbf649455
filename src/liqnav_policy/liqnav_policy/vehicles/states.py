"""What MAVROS and psdk_ros2 say of their autopilots, as a VehicleState."""

from liqnav_policy.vehicles.backend import VehicleState

MAVROS_OBEYING_MODES = ("OFFBOARD", "GUIDED")

DJI_MOTORS_STOPPED, DJI_IN_AIR = 0, 2
DJI_PAYLOAD_SDK = 4
DJI_MODES = {0: "MANUAL_CTRL", 1: "ATTITUDE", 6: "P_GPS", 17: "NAVI_SDK_CTRL", 41: "ENGINE_START"}
DJI_MANOEUVRES = {
    9: "HOTPOINT_MODE",
    10: "ASSISTED_TAKEOFF",
    11: "AUTO_TAKEOFF",
    12: "AUTO_LANDING",
    15: "NAVI_GO_HOME",
    33: "FORCE_AUTO_LANDING",
    40: "SEARCH_MODE",
}


def mavros_state(connected: bool, armed: bool, mode: str) -> VehicleState:
    # Its `guided` flag will not do: autopilots set that in their automatic modes too.
    if not connected:
        return VehicleState(detail="MAVROS cannot hear the autopilot")
    return VehicleState.heard(armed, mode, "" if mode in MAVROS_OBEYING_MODES else "not in OFFBOARD or GUIDED mode")


def dji_state(flight_status: int, display_mode: int, device_mode: int, control_auth: int) -> VehicleState:
    """For the M300 and M350. The display mode shows SDK control only once setpoints flow, so it cannot be required."""
    if device_mode != DJI_PAYLOAD_SDK or not control_auth:
        obstacle = "psdk_ros2 has no control authority"
    elif display_mode in DJI_MANOEUVRES:
        obstacle = "flying a manoeuvre of its own"
    else:
        obstacle = "" if flight_status == DJI_IN_AIR else "on the ground"
    mode = (DJI_MODES | DJI_MANOEUVRES).get(display_mode, f"Mode({display_mode})")
    return VehicleState.heard(flight_status != DJI_MOTORS_STOPPED, mode, obstacle)
