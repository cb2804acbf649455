"""liqnav scene capture"""

import logging
import os
from argparse import Namespace
from collections.abc import Callable

import numpy as np

from liqnav.cli.result import Result
from liqnav.cli.scenes.aligning import keys_given, measured_scale, output_folder, scene_result
from liqnav_sim.capture import hints
from liqnav_sim.capture.cpu_fitter import CpuFitter
from liqnav_sim.capture.gaussians import Fitter
from liqnav_sim.capture.marker import dictionaries, marker_scale
from liqnav_sim.capture.survey import Survey
from liqnav_sim.capture.training import Plan
from liqnav_sim.capture.work import Capture
from liqnav_sim.render.interface import uses_cuda
from liqnav_sim.scenes.align import Known
from liqnav_sim.scenes.level import Level
from liqnav_sim.scenes.scale import Scale
from liqnav_sim.settings import MAX_THREADS

ADVICE = (
    "If that scale is wrong, run this again with --replace and one of --height, --camera-height or --marker; "
    "the training is kept."
)

logger = logging.getLogger(__name__)


def run(arguments: Namespace) -> Result:
    threads = arguments.threads or min(os.cpu_count() or 1, MAX_THREADS)
    dictionaries(arguments.marker_dictionary)
    measured, folder = measured_scale(arguments), output_folder(arguments, arguments.source)
    capture = Capture(arguments.source, folder.folder / "capture", arguments.size, arguments.frames, arguments.restart)
    fitter = _fitter(uses_cuda(arguments.device), threads)
    survey = capture.survey(threads)
    scale = measured or _scale_from_photos(arguments, capture, survey)
    plan = Plan.suiting(survey, arguments.steps, arguments.gaussians, arguments.sh_degree, arguments.seed)
    scan = capture.splats(survey, plan, fitter, threads)

    logger.info("aligning %s Gaussians", f"{len(scan):,}")
    poses = [view.pose for view in survey.views]
    middle = np.median([pose.position for pose in poses], axis=0)
    rough = hints.level_from_points(poses, survey.points)
    known = Known(None, rough.up, middle, scale, arguments.crop is not False, arguments.sky, rough)
    found = folder.align(scan, known, keys_given(arguments))
    origin = middle - (middle @ found.level.up - found.level.floor) * found.level.up if found.level else middle
    scores = capture.record.held_out
    plain, exposed = np.mean([(score.psnr, score.psnr_exposed) for score in scores], axis=0).tolist()
    note = (
        f"from {len(poses)} of {len(capture.record.photos)} pictures; the {len(scores)} held out reach {plain:.1f} dB, "
        f"or {exposed:.1f} dB at their own exposures"
    )
    summary = folder.write(scan, found, origin, [note]) | {
        "photos": len(capture.record.photos),
        "placed": len(poses),
        "psnr": plain,
        "psnr_exposed": exposed,
        "held_out": [score.model_dump() for score in scores],
        "held_out_picture": str(capture.sheet_file.absolute()),
        "steps": plan.steps,
        "device": fitter.name,
    }
    return scene_result(summary, folder.folder, ADVICE)


def _fitter(cuda: bool, threads: int) -> Fitter:
    if cuda:
        from liqnav_sim.capture.learn.cuda_fitter import CudaFitter

        return CudaFitter()
    return CpuFitter(threads)


def _scale_from_photos(arguments: Namespace, capture: Capture, survey: Survey) -> Scale | Callable[[Level], Scale]:
    poses = [view.pose for view in survey.views]
    if arguments.marker:
        return marker_scale(survey.views, arguments.marker, arguments.marker_dictionary)
    if arguments.camera_height:
        return lambda level: hints.scale_from_cameras(level, poses, arguments.camera_height)
    fixes = {photo.name: photo.fix for photo in capture.record.photos}
    from_gps = hints.scale_from_gps(poses, [fixes[view.name] for view in survey.views])
    return from_gps or (lambda level: hints.guessed_scale(level, poses))
