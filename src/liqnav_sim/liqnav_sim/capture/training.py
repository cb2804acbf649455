"""Fits Gaussians to a survey's photos, one photo a step, from coarse to fine."""

import functools
import math
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.files import atomic_output
from liqnav_core.geometry import Floats
from liqnav_core.progress import progress_bar
from liqnav_core.settings import Settings
from liqnav_sim.capture import gaussians as columns
from liqnav_sim.capture.backdrop import with_backdrop
from liqnav_sim.capture.depth_map import DepthMap, in_mid_air
from liqnav_sim.capture.gaussians import Fitter, Gaussians, Lesson
from liqnav_sim.capture.guides import guide_for, with_planes
from liqnav_sim.capture.refining import refined
from liqnav_sim.capture.seeding import seed_splats
from liqnav_sim.capture.survey import Survey, View
from liqnav_sim.splats.cloud import Splats

CHECKPOINT_VERSION = 1
CHECKPOINT_INTERVAL = 20.0  # s
STEPS_PER_PHOTO, FEWEST_STEPS = 30, 2500
PIXELS_PER_GAUSSIAN, MOST_GAUSSIANS = 80, 1_000_000
SHORTEST_ROUND = 60  # steps between refinements
SHRINKING = ((0.15, 4), (0.55, 2))  # until which share of training the photos are how much smaller
SMALLEST_SIDE = 128
GROWING, REFINING = 0.65, 0.8  # shares of training
MEAN_RATES, SPARSE_MEAN_RATES = (6e-3, 1.5e-4), (1.5e-2, 3e-4)  # more of the Gaussians start at guessed depths
SCALE_RATE, TURN_RATE, OPACITY_RATE, COLOUR_RATE, REST_RATE = 0.01, 0.003, 0.05, 0.004, 0.0005
OPACITY_PENALTY = 0.03
# Few photos can be matched by Gaussians at wrong depths, unless each must do without the others. With many, this blurs.
SPARSE_DROPOUT, DROPOUT_FADES_OVER, SPARSE_THINNING = 0.5, 0.1, 3


class Plan(Settings):
    steps: int
    gaussians: int  # the most
    sh_degree: int
    seed: int

    @classmethod
    def suiting(
        cls, survey: Survey, steps: int | None, gaussians: int | None, sh_degree: int | None, seed: int
    ) -> "Plan":
        pixels = sum(view.planes[0].size for view in survey.training)
        pixels //= SPARSE_THINNING if survey.is_sparse else 1
        return cls(
            steps=steps or max(FEWEST_STEPS, STEPS_PER_PHOTO * len(survey.views)),
            gaussians=gaussians or int(np.clip(pixels // PIXELS_PER_GAUSSIAN, 20_000, MOST_GAUSSIANS)),
            sh_degree=int(not survey.is_sparse) if sh_degree is None else sh_degree,
            seed=seed,
        )


def train(survey: Survey, maps: Sequence[DepthMap], up: Floats, plan: Plan, fitter: Fitter, checkpoint: Path) -> Splats:
    """Goes on from the checkpoint if there is one, to the same result as an unbroken run."""
    # With few photos, a gap in the depths is as often a tree that stereo could not match as a plain floor.
    guides = dict(zip(survey.training, maps if survey.is_sparse else with_planes(maps, up), strict=True))
    if checkpoint.exists():
        begun, step, gaussians = read_checkpoint(checkpoint)
        if begun != plan:
            options = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in begun)
            raise InputError(f"{checkpoint}: is unfinished training with {options}; give those to go on, or delete it")
    else:
        rng = np.random.default_rng(plan.seed)
        seeds = seed_splats(survey, list(guides.values()), plan.sh_degree, plan.gaussians // 2, rng)
        step, gaussians = 0, Gaussians.from_splats(seeds)
    laps = math.ceil(SHORTEST_ROUND / len(survey.training))
    dropout = SPARSE_DROPOUT if survey.is_sparse else 0.0
    shrunk = functools.cache(View.shrunk)
    saved_at = time.monotonic()
    with progress_bar(f"training on {fitter.name}", plan.steps, "step", step) as bar:
        while step < plan.steps:
            rng, losses = np.random.default_rng([plan.seed, step]), []
            is_fine = step >= SHRINKING[-1][0] * plan.steps
            views = [view for view in survey.training if not (is_fine and view.is_blurred)]
            order = np.concatenate([rng.permutation(len(views)) for _ in range(laps)])
            fitter.load(gaussians)
            for index in order[: plan.steps - step]:
                view, done = views[index], step / plan.steps
                factor = _shrinking(view, done)
                view = shrunk(view, factor) if factor > 1 else view
                background = rng.random(3)  # one that keeps changing can be hidden only by opaque surfaces
                lots = rng.random(len(gaussians), np.float32) - dropout * min(1, (1 - done) / DROPOUT_FADES_OVER)
                guide = guide_for(guides[views[index]], view)
                rates, penalties = _rates(gaussians, done, factor, survey.is_sparse)
                losses.append(fitter.learn(Lesson(view, background, lots, rates, penalties, guide)))
                step += 1
                bar.update()
            gaussians = fitter.unload()
            if step < REFINING * plan.steps:
                if step // len(order) % 2:  # it costs as much as a tenth of a round
                    gaussians = gaussians.select(np.flatnonzero(~in_mid_air(gaussians.rows[:, columns.MEAN], maps)))
                gaussians = refined(gaussians, round(plan.gaussians * min(1, 0.5 + 0.5 * step / plan.steps / GROWING)))
            bar.set_postfix_str(f"loss {np.mean(losses):.3f}, {len(gaussians):,} Gaussians", refresh=False)
            if time.monotonic() - saved_at > CHECKPOINT_INTERVAL or step == plan.steps:
                _write_checkpoint(checkpoint, plan, step, gaussians)
                saved_at = time.monotonic()
    return with_backdrop(gaussians.splats(), survey)


def _shrinking(view: View, done: float) -> int:
    wanted = next((factor for until, factor in SHRINKING if done < until), 1)
    return max(1, min(wanted, max(view.planes.shape) // SMALLEST_SIDE))


def _rates(gaussians: Gaussians, done: float, shrinking: int, is_sparse: bool) -> tuple[Floats, Floats]:
    """Each column's rate and penalty."""
    rates, penalties = np.zeros((2, gaussians.rows.shape[1]), np.float32)
    settling = min(1, 0.1 + 0.9 * (1 - done) / (1 - REFINING))
    first, last = SPARSE_MEAN_RATES if is_sparse else MEAN_RATES
    rates[columns.MEAN] = first * (last / first) ** done
    rates[columns.LOG_SCALE], rates[columns.QUATERNION] = SCALE_RATE * settling, TURN_RATE * settling
    rates[columns.LOGIT_OPACITY], rates[columns.COLOUR] = OPACITY_RATE * settling, COLOUR_RATE * settling
    rates[columns.REST] = REST_RATE * settling
    penalties[columns.LOGIT_OPACITY] = OPACITY_PENALTY * (done < REFINING) / shrinking**2
    return rates, penalties


def _write_checkpoint(path: Path, plan: Plan, step: int, gaussians: Gaussians) -> None:
    with atomic_output(path) as partial:
        np.savez(
            partial,
            version=CHECKPOINT_VERSION,
            plan=plan.model_dump_json(),
            step=step,
            rows=gaussians.rows,
            moments=gaussians.moments,
        )


def read_checkpoint(path: Path) -> tuple[Plan, int, Gaussians]:
    try:
        with np.load(path) as stored:
            version, step, rows, moments = (stored[key] for key in ("version", "step", "rows", "moments"))
            begun = Plan.model_validate_json(str(stored["plan"]))
        if version != CHECKPOINT_VERSION or moments.shape != (2, *rows.shape) or rows.dtype != np.float32:
            raise ValueError("another format")
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a checkpoint that this liqnav can read; delete it to train again") from error
    return begun, int(step), Gaussians(rows, moments, np.zeros((len(rows), 3), np.float32))
