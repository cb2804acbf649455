"""The options of `liqnav bag`."""

import argparse
from pathlib import Path

from liqnav.cli.options import POLICY_HELP, add_actions, number, path

BAG_HELP = "a bag's folder, or its .mcap or .db3 file"


def bag_options(parser: argparse.ArgumentParser) -> None:
    add_actions(
        parser,
        __name__,
        ("record", "record topics until Ctrl-C", _record_options),
        ("play", "publish a bag's messages", _play_options),
        ("info", "read a bag through, and count its messages", _bag_option),
        ("replay", "run a policy over a bag's images, and compare it with the recorded commands", _replay_options),
        ("convert", "turn bags into a training data set", _convert_options),
    )


def _bag_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=path, metavar="BAG", help=BAG_HELP)


def _record_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("topics", nargs="*", metavar="TOPIC", help="they need not exist yet")
    add("-o", "--out", type=path, required=True, metavar="FOLDER", help="a new or empty one")
    add("-a", "--all", action="store_true", help="every topic that is not hidden")
    add("-s", "--storage", choices=("mcap", "sqlite3"), default="mcap", help="default mcap")
    add("--seconds", type=number(0.1, 1e6), metavar="N", help="default: until Ctrl-C")
    add("--quiet", action="store_true", help="show no progress")


def _remapping(text: str) -> tuple[str, str]:
    old, _, new = text.partition(":=")
    if not (old and new):
        raise argparse.ArgumentTypeError(f"it takes OLD:=NEW, not {text!r}")
    return old, new


def _play_options(parser: argparse.ArgumentParser) -> None:
    _bag_option(parser)
    add = parser.add_argument
    add("--topics", nargs="+", metavar="TOPIC", help="default: all but those that may be commands")
    add("--live", action="store_true", help="play commands too, and to a running guard: this can move a vehicle")
    add("-m", "--remap", type=_remapping, nargs="+", default=[], metavar="OLD:=NEW", help="publish under other names")
    add("-r", "--rate", type=number(0.001, 1000), default=1.0, metavar="R", help="times real time (default 1)")
    add("-l", "--loop", action="store_true", help="play it again and again, until Ctrl-C")
    add("--clock", action="store_true", help="publish the time of recording on /clock, instead of the bag's own")


def _footage_options(parser: argparse.ArgumentParser, commands: str) -> None:
    add = parser.add_argument
    add("--camera", metavar="TOPIC", help="Image or CompressedImage (default: the bag's only colour camera)")
    add("--camera-info", metavar="TOPIC", help="default: camera_info beside the camera")
    add("--depth", metavar="TOPIC", help="an Image in 32FC1 or 16UC1 (default: the bag's only depth)")
    add("--depth-info", metavar="TOPIC", help="default: camera_info under or beside the depth")
    add("--odom", default="odom", metavar="TOPIC", help="for velocity and goal (default odom)")
    add("--imu", default="imu", metavar="TOPIC", help="default imu")
    add("--fov", type=number(1, 179), metavar="DEGREES", help="horizontal, of a camera with no calibration")
    add("--grey", action="store_true", help="accept grey images, for a policy that needs no colour")
    add("--channel-order", choices=("bgr", "rgb"), default="unknown", help="of an encoding such as 8UC3")
    add("--commands", metavar="TOPIC", help=f"Twist or TwistStamped (default: {commands} in the camera's namespace)")
    add("--target-size", type=float, metavar="M", help="default: as the bag's policy/status says, or 0.2")
    add("--velocity-scale", type=float, metavar="X", help="default: as the bag's policy/status says, or 1")


def _replay_options(parser: argparse.ArgumentParser) -> None:
    _bag_option(parser)
    parser.add_argument("--policy", metavar="FILE", help=POLICY_HELP)
    parser.add_argument("-o", "--out", type=path, default=Path("out/replay"), metavar="DIR", help="default out/replay")
    _footage_options(parser, "policy/cmd_vel")


def _convert_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bags", type=path, nargs="+", metavar="BAG", help=BAG_HELP)
    parser.add_argument("-o", "--out", type=path, required=True, metavar="FOLDER", help="a new or empty one")
    inputs = ("image", "depth", "goal", "velocity", "imu", "odometry")
    parser.add_argument("--inputs", nargs="+", choices=inputs, default=["image"], help="what to store (default image)")
    parser.add_argument(
        "--as-camera", default="", metavar="WxH@FOV", help="resample to this (default: the shipped policy's)"
    )
    _footage_options(parser, "cmd_vel")
