"""What `scene import` and `scene capture` share: their aligning options, and their report."""

import functools
import math
import shlex
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from liqnav.cli.result import Result
from liqnav.reports.scene_folder import SceneFolder
from liqnav_core.errors import InputError
from liqnav_sim.scenes.level import Level
from liqnav_sim.scenes.scale import Scale, scale_from_height

SCENES = Path("out/scenes")


def output_folder(arguments: Namespace, source: Path) -> SceneFolder:
    source_name = source.resolve().parent.name if source.suffix.lower() == ".json" else source.resolve().name
    name = source_name if source.is_dir() else Path(source_name).stem.removesuffix(".compressed")
    return SceneFolder(arguments.out or SCENES / name, source, arguments.replace)


def measured_scale(arguments: Namespace) -> Scale | Callable[[Level], Scale] | None:
    """From --scale, --distance or --height."""
    if arguments.marker_dictionary and not arguments.marker:
        raise InputError("--marker-dictionary needs --marker, the marker's side in metres")
    if arguments.scale:
        return Scale(arguments.scale, "as given")
    if arguments.distance:
        *points, metres = arguments.distance
        if (apart := math.dist(points[:3], points[3:])) == 0 or metres <= 0:
            raise InputError("--distance needs two different points, and then a distance above zero")
        return Scale(metres / apart, f"two of its points are {metres:g} m apart")
    return functools.partial(scale_from_height, metres=arguments.height) if arguments.height else None


def keys_given(arguments: Namespace) -> set[str]:
    """The keys of scene.yaml that these options set."""
    options = {
        "up": ("up", "up_near"),
        "scale": ("scale", "distance", "height", "marker", "camera_height"),
        "sky": ("sky",),
    }
    return {key for key, names in options.items() if any(getattr(arguments, name, None) is not None for name in names)}


def scene_result(summary: dict[str, Any], folder: Path, advice: str, first: Sequence[str] = ()) -> Result:
    lines = [*first, *summary["notes"]]
    lines += [advice] * bool(advice and summary["scale_guess"])
    lines += [summary["problem"] or f"{summary['flyable_area']:.0f} m² can be flown", *summary.get("missing", ())]
    lines += [f"places: {', '.join(place['name'] for place in summary['places'])}"] * bool(summary["places"]) + [""]
    lines += [f"scene    {summary['scene']}", f"preview  {summary['preview']}"]
    lines += [f"coverage {summary['coverage']}"] if "coverage" in summary else []
    if not summary["problem"]:
        lines.append(f"fly it   liqnav fly --view {shlex.quote(f'--scene={folder}')}")
    return Result(summary, "\n".join(lines))
