"""The scene's axes as autopilots have them: x is east and y north, and their bodies are forward, right and down."""

import math

from liqnav_core.geometry import Vector3
from liqnav_sim.vehicle.state import VehicleState

ORIGIN = 47.4, 8.5, 500.0  # the scene's: degrees north, degrees east, and metres above the sea
EARTH_RADIUS = 6_371_000.0  # m
MAGNETIC_FIELD = 0.012, 0.215, -0.43  # gauss there: east, north and up


def ned(vector: Vector3) -> Vector3:
    """From east, north and up, and back."""
    return vector[1], vector[0], -vector[2]


def frd(vector: Vector3) -> Vector3:
    return vector[0], -vector[1], -vector[2]


def attitude(state: VehicleState) -> tuple[float, float, float, float]:
    """w, x, y and z, of the turn from forward, right and down to north, east and down."""
    x, y, z, w = state.quaternion
    half = math.sqrt(0.5)
    return half * (w + z), half * (x + y), half * (x - y), half * (w - z)


def heading(yaw: float) -> float:
    return math.remainder(math.pi / 2 - yaw, math.tau)


def on_the_globe(position: Vector3) -> tuple[int, int, int]:
    """MAVLink's latitude and longitude in 1e-7 degrees, and height in millimetres."""
    (east, north, up), (latitude, longitude, height) = position, ORIGIN
    longitude += math.degrees(east / EARTH_RADIUS / math.cos(math.radians(latitude)))
    latitude += math.degrees(north / EARTH_RADIUS)
    return round(latitude * 1e7), round(longitude * 1e7), round((height + up) * 1e3)


def air_pressure(height: float) -> float:
    """In hectopascals, by the standard atmosphere."""
    return float(1013.25 * (1 - 2.25577e-5 * (ORIGIN[2] + height)) ** 5.25588)
