"""A bag's camera: its images as the policy would see them, and which of them other messages belong to."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from liqnav.bags.decoding import can_decode, decode, stamp_of
from liqnav.bags.reader import Bag, Message
from liqnav.bags.readings import RecordedReadings
from liqnav.bags.streams import Sources, picture_streams
from liqnav.bags.topic import Topic, absolute, find_topic, look_up
from liqnav_core.camera import POLICY_FOV
from liqnav_core.errors import InputError
from liqnav_core.geometry import COMMAND_FRAME, Command, check_command_frame
from liqnav_core.observation import IMAGE, Observation
from liqnav_policy import images
from liqnav_policy.interface import Declared
from liqnav_policy.pairing import Pairing
from liqnav_policy.rectifier import Rectifier
from liqnav_policy.settings import policy_settings

COMMAND_TYPES = ("geometry_msgs/msg/TwistStamped", "geometry_msgs/msg/Twist")
YEAR_NS = 365 * 86_400 * 10**9
GUARD_TOPICS = ("guard/status", "policy/cmd_vel")

logger = logging.getLogger(__name__)


class Heard(NamedTuple):
    time_ns: int  # when it was received
    stamp_ns: int | None  # None if it has no header
    content: Any


class Frame(NamedTuple):
    number: int  # among the camera's images
    stamp_ns: int
    observation: Observation


class Footage:
    """Reads the bag once for its stamps, commands and readings; `frames` reads it again for the pictures."""

    def __init__(
        self, bag: Bag, sources: Sources, inputs: Collection[str], declared: Declared, need_commands: bool = True
    ) -> None:
        self._bag, self._sources, self._declared, self.inputs, self.skipped = bag, sources, declared, inputs, 0
        topics, commands = [topic for topic in bag.topics if bag.counts[topic]], sources.commands
        self._streams = picture_streams(topics, sources, inputs)
        self.camera = next(iter(self._streams.values())).pictures
        near = self.camera.name
        self._readings = RecordedReadings(topics, near, sources.odom, sources.imu, inputs, declared.places)
        has_commands = need_commands or any(topic.name.endswith(commands) for topic in topics)
        self.command_topic = find_topic(topics, commands, near, COMMAND_TYPES) if has_commands else None
        status = look_up(topics, "policy/status", self.command_topic.name if self.command_topic else near)
        status = _readable(status, "liqnav_msgs/msg/PolicyStatus")
        guard, unguarded = (_beside_cmd_vel(topics, self.command_topic, name) for name in GUARD_TOPICS)
        self.is_guarded = bool(guard or unguarded or _beside_cmd_vel(topics, self.command_topic, "policy/status"))
        guard, unguarded = _readable(guard, "liqnav_msgs/msg/GuardStatus"), _readable(unguarded, *COMMAND_TYPES)

        heard: defaultdict[Topic | None, list[Heard]] = defaultdict(list)
        infos = [stream.info for stream in self._streams.values()]
        wanted = [self.camera, *infos, self.command_topic, status, guard, unguarded, *self._readings.topics]
        for message in bag.messages([topic for topic in wanted if topic], "scanning"):
            content = decode(message)
            if message.topic in self._readings.topics:
                self._readings.keep(message.topic, message.time_ns, content)
            # Drivers that have no calibration yet send one full of zeros.
            elif message.topic not in infos or (content.k[0] and not heard[message.topic]):
                kept = None if message.topic == self.camera else content
                heard[message.topic].append(Heard(message.time_ns, stamp_of(content), kept))
        self.images, self.statuses = heard[self.camera], heard[status]
        self.guard_statuses = sorted(heard[guard], key=lambda each: each.time_ns)
        self.unguarded_commands = [each._replace(content=_command(each.content)) for each in heard[unguarded]]
        self.commands = [each._replace(content=_command(each.content)) for each in heard[self.command_topic]]
        if self.command_topic:
            frames = {each.content.header.frame_id for each in heard[self.command_topic] if each.stamp_ns is not None}
            _check_frames(self.command_topic, frames)
            self.is_guarded |= COMMAND_FRAME in frames and _is_cmd_vel(self.command_topic)
        self._first_infos = {name: heard[s.info][0].content for name, s in self._streams.items() if heard[s.info]}
        self._stamped = any(image.stamp_ns for image in self.images) or len(self.images) == 1
        self._odd = _out_of_line([image.stamp_ns or 0 for image in self.images]) if self._stamped else set()

    def scales(self, target_size: float | None, velocity_scale: float | None) -> tuple[float, float]:
        """Those given, or else those of the flight, or else the defaults."""
        flown = self.statuses[0].content if self.statuses else None
        settings = policy_settings(
            target_size=getattr(flown, "target_size", None) if target_size is None else target_size,
            velocity_scale=getattr(flown, "velocity_scale", None) if velocity_scale is None else velocity_scale,
        )
        return settings.target_size, settings.velocity_scale

    def by_image(self, answers: list[Heard]) -> dict[int, Any]:
        """Those that bear an image's stamp, by its number. A stamp comes again when time restarts, or on a resend."""
        numbers = defaultdict(list)
        for number, image in enumerate(self.images if self._stamped else []):
            numbers[image.stamp_ns].append(number)
        return {
            min(same, key=lambda number: abs(self.images[number].time_ns - answer.time_ns)): answer.content
            for answer in answers
            if (same := numbers.get(answer.stamp_ns))
        }

    def frames(self, numbers: Collection[int], label: str, flown: Mapping[int, Any] | None = None) -> Iterator[Frame]:
        """Like the policy node, it skips an image that it cannot use, and times unstamped ones by their arrival.

        An image with a policy status in `flown` is seen as it was in flight, even if grey or uncalibrated.
        """
        fov, flown, fault, grey, coloured = self._sources.fov, flown or {}, "", 0, 0
        rectifiers = {
            name: Rectifier(self._declared.camera, fov or 0.0) for name in self._streams if name in self.inputs
        }
        uncalibrated = Rectifier(self._declared.camera, fov or POLICY_FOV)
        for name, info in self._first_infos.items():  # it may have come after the first image
            if name in rectifiers:
                rectifiers[name].calibrate(info, self._streams[name].pictures.name)
        for number, time_ns, messages in self._paired(rectifiers, numbers, label):
            was_calibrated = getattr(flown.get(number), "calibrated", True)
            for name in rectifiers:
                if was_calibrated and self._declared.camera and not (fov or name in self._first_infos):
                    topic, flag = (
                        self._streams[name].pictures.name,
                        "--camera-info" if name == IMAGE else "--depth-info",
                    )
                    raise InputError(
                        f"{topic} has no calibration, so ranges and bearings would be wrong; "
                        f"give {flag}, or its horizontal field of view as --fov DEGREES"
                    )
            stamp_ns = (self.images[number].stamp_ns or 0) if self._stamped else time_ns
            try:
                if number in self._odd and number not in flown:
                    raise InputError(f"the stamp of image {number}, {stamp_ns / 1e9:.3f} s, is out of line")
                seen = {
                    name: (own if was_calibrated else uncalibrated).rectify(self._picture(name, messages[name]))
                    for name, own in rectifiers.items()
                }
                seen |= self._readings.at(stamp_ns, time_ns)
            except InputError as error:
                self.skipped, fault = self.skipped + 1, fault or str(error)
                continue
            if IMAGE in seen and not (coloured or images.is_blank(seen[IMAGE])):
                grey, coloured = (grey + 1, 0) if number not in flown and images.is_grey(seen[IMAGE]) else (grey, 1)
            yield Frame(number, stamp_ns, seen)
        fault = fault or "no depth bears its stamp"
        if self.skipped == len(numbers):
            raise InputError(f"no image on {self.camera.name} can be used: {fault}")
        if grey and not (coloured or self._sources.grey):
            raise InputError(
                f"the images on {self.camera.name} are grey: their colour is gone, and the policy needs it; "
                "for a policy that does not, give --grey"
            )
        if self.skipped:
            logger.warning("%d images on %s were skipped; the first: %s", self.skipped, self.camera.name, fault)

    def _picture(self, name: str, message: Message) -> Any:
        content = decode(message)
        return images.decode(content, self._sources.channel_order) if name == IMAGE else images.decode_depth(content)

    def _paired(
        self, rectifiers: Mapping[str, Rectifier], numbers: Collection[int], label: str
    ) -> Iterator[tuple[int, int, dict[str, Message]]]:
        """Each wanted image's number and time of receipt, with its depth if there is to be any."""
        names = {stream.pictures: name for name, stream in self._streams.items()}
        infos = {name: info for name in rectifiers if (info := self._streams[name].info)}
        pairing, count, found = Pairing[tuple[int, Message]](list(self._streams)), -1, 0
        for message in self._bag.messages([*names, *infos.values()], label):
            for name in (name for name, topic in infos.items() if topic == message.topic):
                rectifiers[name].calibrate(decode(message), self._streams[name].pictures.name)
            if message.topic not in names:
                continue
            count += message.topic == self.camera
            stamp_ns = stamp_of(decode(message)) if len(names) > 1 and self._stamped else message.time_ns
            if paired := pairing.add(names[message.topic], stamp_ns or 0, (count, message)):
                number, image = paired[names[self.camera]]
                if number in numbers:
                    found += 1
                    yield number, image.time_ns, {name: each for name, (_, each) in paired.items()}
        self.skipped += len(numbers) - found


def _out_of_line(stamps: list[int]) -> set[int]:
    """Those that do not lie between their neighbours, or are zero on a wall clock. A restart of time is neither."""
    triples = enumerate(zip(stamps, stamps[1:], stamps[2:], strict=False), 1)
    odd = {number for number, (before, own, after) in triples if before < after and not before <= own <= after}
    is_wall_clock = sorted(stamps)[len(stamps) // 2] > YEAR_NS
    return odd | {number for number, stamp in enumerate(stamps) if is_wall_clock and not stamp}


def _readable(topic: Topic | None, *types: str) -> Topic | None:
    return topic if topic and topic.type in types and can_decode(topic) else None


def _is_cmd_vel(topic: Topic) -> bool:
    name = absolute(topic.name)
    return name.endswith("/cmd_vel") and not name.endswith("/policy/cmd_vel")


def _beside_cmd_vel(topics: Collection[Topic], commands: Topic | None, name: str) -> Topic | None:
    """A topic in the namespace of the guard that may have sent these commands."""
    if not (commands and _is_cmd_vel(commands)):
        return None
    return look_up(topics, absolute(commands.name).removesuffix("cmd_vel") + name)


def _check_frames(topic: Topic, frames: Collection[str]) -> None:
    try:
        for frame in frames:
            check_command_frame(frame)
    except InputError as error:
        raise InputError(f"{topic.name}: {error}") from error


def _command(message: Any) -> Command:
    twist = getattr(message, "twist", message)
    return Command(twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z)
