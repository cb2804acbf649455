"""The options of `liqnav render` and `liqnav scene`."""

import argparse

from liqnav.cli.options import Add, add_actions, count, number, path, port_option, seed, whole_number

SCENE_HELP = (
    "hall, outdoor, apartment, forest or warehouse, with any seed as in hall:7; a scene.yaml, its folder or a scan"
)
UP_HELP = "take a splat file as it is, with this axis up, such as +z or -y (default: align it by estimate)"
FILE_HELP = "PLY, compressed PLY, .splat, SPZ, SOG or glTF"

metres = number(0.001, 10_000)


def render_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scene", metavar="SCENE", help=SCENE_HELP)
    add("--up", metavar="AXIS", help=UP_HELP)
    poses = parser.add_mutually_exclusive_group(required=True)
    poses.add_argument("--pose", type=float, nargs=4, metavar=("X", "Y", "Z", "YAW_DEG"))
    poses.add_argument("--poses", type=path, metavar="CSV", help="with a header and columns x,y,z,yaw (degrees)")
    add("-o", "--out", type=path, required=True, help=".npy (uint8 [N,H,W,3]), .png or .mp4")
    add("--size", type=count, nargs=2, default=(256, 144), metavar=("W", "H"), help="default 256 144")
    add("--focal", type=float, metavar="PX", help="default: the policy camera's field of view")
    add("--renderer", choices=("auto", "cpu", "cuda", "pybullet"), help="default auto: cuda if it works, else cpu")
    add("--lod", action="store_true", help="level of detail: quicker, anti-aliased pictures that are not exact")
    add("--threads", type=int, metavar="N", help="default: one for each core, up to four")


def scene_options(parser: argparse.ArgumentParser) -> None:
    add_actions(
        parser,
        __name__,
        ("info", "count a splat file's Gaussians, and estimate which way is up", _info_options),
        ("import", "make a splat file flyable: upright, in metres, clear of floaters, under a sky", _import_options),
        (
            "capture",
            "train a flyable scene from photos, a video, or a COLMAP, nerfstudio or Polycam folder",
            _capture_options,
        ),
        ("export", "write a scene, or a mesh's Gaussians, as a plain PLY", _export_options),
        ("map", "write the small map that an aircraft plans in, and a plan of it with axes", _map_options),
        ("view", "look at a scene in a browser", _view_options),
    )


def _scene_option(parser: argparse.ArgumentParser, what: str = SCENE_HELP) -> None:
    parser.add_argument("scene", metavar="SCENE", help=what)
    parser.add_argument("--up", metavar="AXIS", help=UP_HELP)


def _info_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scene", metavar="FILE", help=f"{FILE_HELP}; or a scene.yaml or a built-in scene")
    parser.add_argument("--up", metavar="AXIS", help="report this axis as up, instead of estimating it")


def _export_options(parser: argparse.ArgumentParser) -> None:
    _scene_option(parser, f"{SCENE_HELP}; or an OBJ, glTF or STL mesh")
    parser.add_argument("-o", "--out", type=path, required=True, metavar="FILE", help="a .ply")
    parser.add_argument("--replace", action="store_true", help="move a file that is already there aside")


def _map_options(parser: argparse.ArgumentParser) -> None:
    _scene_option(parser)
    parser.add_argument("-o", "--out", type=path, required=True, metavar="FILE", help="a .npz; the plan goes beside it")
    parser.add_argument("--replace", action="store_true", help="move files that are already there aside")


def _view_options(parser: argparse.ArgumentParser) -> None:
    _scene_option(parser)
    port_option(parser.add_argument)


def _aligning_options(parser: argparse.ArgumentParser) -> Add:
    """Returns how to add another way of giving the scale."""
    add = parser.add_argument
    add("-o", "--out", type=path, metavar="DIR", help="default out/scenes/ and the input's name")
    add(
        "--replace",
        action="store_true",
        help="move a scene that is already there aside, and carry over what was set by hand",
    )
    add("--crop", action=argparse.BooleanOptionalAction, help="floaters in mid-air (default: crop)")
    add("--sky", action=argparse.BooleanOptionalAction, help="default: add one if the scan has none")
    add("--marker-dictionary", metavar="NAME", help="of the ArUco marker, such as 6X6_250 (default: the usual ones)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--height", type=metres, metavar="M", help="from floor to ceiling; in the open, of the tallest things")
    add("--scale", type=number(1e-9, 1e9), metavar="M", help="metres in one unit of the scan")
    add(
        "--distance",
        type=number(-1e9, 1e9),
        nargs=7,
        metavar=("X1", "Y1", "Z1", "X2", "Y2", "Z2", "M"),
        help="two points in the scan's own coordinates, and the metres between them",
    )
    add("--marker", type=metres, metavar="M", help="the side of the black square of an ArUco marker in the photos")
    return add


def _import_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=path, metavar="FILE", help=FILE_HELP)
    ups = parser.add_mutually_exclusive_group().add_argument
    ups("--up", metavar="AXIS", help="take the file as it is, with this axis up; only what options ask for is done")
    ups("--up-near", metavar="AXIS", help="look for up within 40 degrees of this axis, if the estimate is wrong")
    _aligning_options(parser)
    parser.add_argument(
        "--photos", type=path, metavar="DIR", help="for --marker: the COLMAP folder that the file was trained from"
    )


def _capture_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        type=path,
        metavar="SOURCE",
        help="a folder of photos, a video, or a COLMAP, nerfstudio or Polycam folder",
    )
    _aligning_options(parser)(
        "--camera-height", type=metres, metavar="M", help="at which most of the photos were taken"
    )
    add("--steps", type=whole_number(10, 1_000_000), metavar="N", help="of training (default 30 a photo, 2500 or more)")
    add("--gaussians", type=whole_number(1000, 5_000_000), metavar="N", help="the most (default: from the photos)")
    add("--sh-degree", type=whole_number(0, 3), metavar="D", help="default 1, or 0 where few photos overlap")
    add("--size", type=whole_number(128, 4096), default=1024, metavar="PX", help="pictures' longer side (default 1024)")
    add("--frames", type=whole_number(8, 1000), default=120, metavar="N", help="taken from a video (default 120)")
    add("--device", choices=("auto", "cpu", "cuda"), default="auto", help="default auto: cuda if it works")
    add("--threads", type=whole_number(1, 64), help="default: one for each core")
    add("--seed", type=seed, default=0, help="default 0")
    add(
        "--restart",
        action="store_true",
        help="begin afresh; the work of an earlier capture in the output folder is moved aside",
    )
