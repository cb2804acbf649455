"""What a few seconds of one camera's messages show."""

from typing import Any

from liqnav_core.calibration import Calibration
from liqnav_core.camera import Camera
from liqnav_core.errors import InputError
from liqnav_core.observation import IMAGE
from liqnav_policy.camera_watch import CameraWatch
from liqnav_policy.images import decode, decode_depth
from liqnav_policy.preflight.finding import Finding
from liqnav_policy.preflight.streams import Arrival, check_rate, check_stamps
from liqnav_policy.rectifier import LEAST_COVERAGE, Rectifier
from liqnav_policy.settings import GuardSettings, PolicySettings

LEAST_RATES = {IMAGE: 2.0}  # Hz; the ball policy was trained down to 1.5
LEAST_DEPTH_RATE = 5.0  # below it, the obstacle stop allows little speed
FASTER = "raise its frame rate or lower its resolution, and run `sudo sysctl net.core.rmem_max=33554432`"


class CameraCheck:
    """`wanted` is the policy's own camera, if it takes these pictures."""

    def __init__(self, kind: str, topic: str, settings: PolicySettings, wanted: Camera | None) -> None:
        self.kind, self.arrivals = kind, list[Arrival]()
        self._name, self._topic, self._fov = "camera" if kind == IMAGE else kind, topic, settings.fov
        self._rectifier, self._watch = Rectifier(wanted, settings.fov), CameraWatch(settings.needs_colour)
        self._order = settings.channel_order
        self._picture: Any = None
        self._format = self._fault = ""

    def see(self, message: Any, arrival: Arrival) -> None:
        self.arrivals.append(arrival)
        try:
            self._picture = picture = decode(message, self._order) if self.kind == IMAGE else decode_depth(message)
            self._format = (
                f"{picture.shape[1]}x{picture.shape[0]} {getattr(message, 'encoding', None) or message.format}"
            )
            self._watch.check(message.data, picture, arrival.at)
        except InputError as error:
            self._fault = str(error)
        else:
            self._fault = ""  # an exposure that was still settling is no fault

    def findings(self, calibration: Calibration | None, guard: GuardSettings) -> list[Finding]:
        name = self._name
        if not self.arrivals:
            remedy = f"start its driver, and name its topic in {name}:=; check compressed:= and ROS_DOMAIN_ID"
            return [Finding(name, f"nothing came on {self._topic}", remedy)]
        remedy = "change that in its driver, or at the lens" if self._fault else ""
        return [
            Finding(name, f"{self._topic}: {self._fault or self._format}", remedy),
            *([] if self._picture is None else [self._check_calibration(calibration)]),
            check_stamps(name, self.arrivals, guard),
            check_rate(
                name, [each.at for each in self.arrivals], LEAST_RATES.get(self.kind, LEAST_DEPTH_RATE), guard, FASTER
            ),
        ]

    def _check_calibration(self, calibration: Calibration | None) -> Finding:
        name, rectifier = f"{self._name} calibration", self._rectifier
        if not (calibration or self._fov):
            remedy = f"publish its CameraInfo, and name that in {self._name}_info:=; or state fov:=DEGREES"
            return Finding(name, "none came that can be used", remedy)
        try:
            rectifier.calibration = calibration
            rectifier.rectify(self._picture)
        except InputError as error:
            return Finding(name, str(error), "calibrate it at the size that it sends")
        source = calibration.model if calibration else f"a stated view of {self._fov:g}°"
        if rectifier.coverage < LEAST_COVERAGE:
            detail = f"{source}; it fills only {rectifier.coverage:.0%} of the policy's view"
            return Finding(name, detail, "fit a wider lens, or train a policy for this camera")
        return Finding(name, source)
