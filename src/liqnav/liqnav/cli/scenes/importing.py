"""liqnav scene import"""

import logging
import tempfile
from argparse import Namespace
from pathlib import Path

from liqnav.cli.result import Result
from liqnav.cli.scenes.aligning import keys_given, measured_scale, output_folder, scene_result
from liqnav_core.errors import InputError
from liqnav_core.geometry import offset_note
from liqnav_sim.scenes.align import Known
from liqnav_sim.scenes.scale import Scale, assumed_scale
from liqnav_sim.scenes.scene_file import axis_vector
from liqnav_sim.splats.files import open_splats

MARKER_PHOTO_SIDE = 1600  # px
ADVICE = "If that scale is wrong, run this again with --replace and one of --height, --distance, --scale or --marker."

logger = logging.getLogger(__name__)


def run(arguments: Namespace) -> Result:
    if bool(arguments.marker) != bool(arguments.photos):
        raise InputError("--marker and --photos go together: the marker's size, and the posed photos that show it")
    up, near = (axis_vector(axis) if axis else None for axis in (arguments.up, arguments.up_near))
    scale, folder = measured_scale(arguments), output_folder(arguments, arguments.file)
    opened, estimating = open_splats(arguments.file), up is None
    if arguments.marker:
        scale = _marker_scale(arguments.photos, arguments.marker, arguments.marker_dictionary)
    logger.info("aligning %s Gaussians", f"{len(opened.splats):,}")
    known = Known(
        up,
        near,
        scale=scale or (assumed_scale if estimating else Scale(1.0, "the file is taken as it is")),
        crop=estimating if arguments.crop is None else arguments.crop,
        sky=arguments.sky if estimating else bool(arguments.sky),
    )
    found = folder.align(opened.splats, known, keys_given(arguments))
    if arguments.height and not found.level:
        raise InputError(f"{arguments.file}: it has no floor to measure --height from; give --distance or --scale")
    logger.info("drawing the preview")
    moved = [] if opened.offset is None else [offset_note(opened.offset)]
    summary = folder.write(opened.splats, found, notes=moved) | {"dropped": opened.dropped}
    return scene_result(summary, folder.folder, ADVICE)


def _marker_scale(photos: Path, metres: float, dictionary: str | None) -> Scale:
    from liqnav_sim.capture.marker import marker_scale
    from liqnav_sim.capture.posed import copy_posed, find_poses
    from liqnav_sim.capture.survey import read_survey

    if (poses := find_poses(photos)) is None:
        raise InputError(f"{photos}: not a COLMAP or nerfstudio folder. For photos alone, use `liqnav scene capture`")
    with tempfile.TemporaryDirectory() as scratch:
        _, model = copy_posed(photos, poses, Path(scratch), MARKER_PHOTO_SIDE)
        return marker_scale(read_survey(model, Path(scratch)).views, metres, dictionary)
