"""liqnav scene capture"""

import logging
import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from liqnav.cli.result import Result
from liqnav.cli.scenes.aligning import keys_given, measured_scale, output_folder, scene_result
from liqnav.reports.coverage_plan import write_coverage_plan
from liqnav_core.files import atomic_output
from liqnav_sim.capture import hints, polycam
from liqnav_sim.capture.cpu_fitter import CpuFitter
from liqnav_sim.capture.floor import level_from_photos
from liqnav_sim.capture.gaps import covered
from liqnav_sim.capture.gaussians import Fitter
from liqnav_sim.capture.marker import dictionaries, marker_scale
from liqnav_sim.capture.photos import named
from liqnav_sim.capture.sight import Sight, sight_of
from liqnav_sim.capture.stereo import stereo_depths
from liqnav_sim.capture.survey import Survey
from liqnav_sim.capture.work import Capture
from liqnav_sim.render.interface import uses_cuda
from liqnav_sim.scenes.align import Known
from liqnav_sim.scenes.free_space import MIN_AREA
from liqnav_sim.scenes.level import Level
from liqnav_sim.scenes.scale import Scale
from liqnav_sim.scenes.scene_file import Placement
from liqnav_sim.settings import MAX_THREADS

COVERAGE = "coverage.png"
ADVICE = (
    "If that scale is wrong, run this again with --replace and one of --height, --camera-height or --marker; "
    "the training is kept."
)
NO_FLOOR = (
    "The photos show too little floor to measure heights from. Film it too, with its edges and what stands on it."
)
TOO_LITTLE = "Too little was seen to fly in. Walk through the place and turn all the way round, with the floor in view."

logger = logging.getLogger(__name__)


def run(arguments: Namespace) -> Result:
    threads = arguments.threads or min(os.cpu_count() or 1, MAX_THREADS)
    dictionaries(arguments.marker_dictionary)
    measured, folder = measured_scale(arguments), output_folder(arguments, arguments.source)
    capture = Capture(arguments.source, folder.folder / "capture", arguments.size, arguments.frames, arguments.restart)
    fitter = _fitter(uses_cuda(arguments.device), threads)
    survey = capture.survey(threads)
    if arguments.marker:
        measured = marker_scale(survey.views, arguments.marker, arguments.marker_dictionary)
    if blurred := {view.name for view in survey.views if view.is_blurred and view not in survey.held_out}:
        logger.info("blurred, and left out of the full-size training: %s", named(capture.record.photos, blurred))

    maps = stereo_depths(survey, threads)
    up = np.array(polycam.UP) if capture.source.is_arkit else None
    level = level_from_photos(survey, maps, up, capture.source.rolls(capture.record.photos))
    scale = _scale(measured, arguments.camera_height, capture, survey, level)
    middle = np.median([view.pose.position for view in survey.views], axis=0)
    origin = middle - (middle @ level.up - level.floor) * level.up
    placement = Placement(up=level.up.tolist(), scale=scale.metres, origin=origin.tolist())
    sight = sight_of(survey, maps, placement)
    coverage = _report_coverage(capture.folder / COVERAGE, sight, capture, scale, [NO_FLOOR] * level.is_guessed)

    plan = capture.plan(survey, arguments.steps, arguments.gaussians, arguments.sh_degree, arguments.seed)
    scan = capture.splats(survey, maps, level.up, plan, fitter, threads)
    logger.info("aligning %s Gaussians", f"{len(scan):,}")
    known = Known(scale=scale, crop=arguments.crop is not False, sky=arguments.sky, level=level)
    found, scores = folder.align(scan, known, keys_given(arguments)), capture.record.held_out
    plain, exposed = np.mean([(score.psnr, score.psnr_exposed) for score in scores], axis=0).tolist()
    note = (
        f"from {len(survey.views)} of {len(capture.record.photos)} pictures; the {len(scores)} held out reach "
        f"{plain:.1f} dB, or {exposed:.1f} dB at their own exposures"
    )
    summary = folder.write(scan, found, origin, [note], (sight.grid, placement)) | coverage
    summary |= {
        "photos": len(capture.record.photos),
        "placed": len(survey.views),
        "blurred": len(blurred),
        "camera_height": found.scale * float((middle - origin) @ level.up),
        "psnr": plain,
        "psnr_exposed": exposed,
        "held_out": [score.model_dump() for score in scores],
        "held_out_picture": str(capture.sheet_file.absolute()),
        "steps": plan.steps,
        "device": fitter.name,
    }
    return scene_result(summary, folder.folder, "" if measured or arguments.camera_height else ADVICE)


def _fitter(cuda: bool, threads: int) -> Fitter:
    if cuda:
        from liqnav_sim.capture.learn.cuda_fitter import CudaFitter

        return CudaFitter()
    return CpuFitter(threads)


def _scale(
    measured: Scale | Callable[[Level], Scale] | None,
    height: float | None,
    capture: Capture,
    survey: Survey,
    level: Level,
) -> Scale:
    poses, fixes = [view.pose for view in survey.views], {photo.name: photo.fix for photo in capture.record.photos}
    if isinstance(measured, Scale):
        return measured
    if from_floor := measured(level) if measured else height and hints.scale_from_cameras(level, poses, height):
        return from_floor._replace(assumed=level.is_guessed)
    if capture.source.is_arkit:
        return Scale(1.0, "ARKit's poses are in metres")
    from_gps = hints.scale_from_gps(poses, [fixes[view.name] for view in survey.views])
    return from_gps or hints.guessed_scale(level, poses, capture.source.is_posed)


def _report_coverage(path: Path, sight: Sight, capture: Capture, scale: Scale, faults: Sequence[str]) -> dict[str, Any]:
    """Before the fit, while the user can still go and film."""
    found = covered(sight, {photo.name: photo.source for photo in capture.record.photos})
    with atomic_output(path) as partial:
        write_coverage_plan(partial, sight, found, scale.note)
    missing = [*(faults or [TOO_LITTLE] * (found.area < MIN_AREA)), *(gap.advice for gap in found.gaps)]
    for line in (
        scale.note,
        f"the photos saw through about {found.area:.0f} m² that can be flown; see {path}",
        *missing,
    ):
        logger.info("%s", line)
    return {"coverage": str(path.absolute()), "missing": missing}
