"""How much brighter each photo is than the rest. Cameras change their exposure, and training would answer with fog."""

from dataclasses import replace

import numpy as np

from liqnav_sim.capture.survey import Survey

PATCH = 4  # px
USABLE = (0.08, 0.92)  # darker colours are noise, and brighter ones are clipped
FEWEST_POINTS = 20
ROUNDS = 30


def with_gains(survey: Survey) -> Survey:
    """Fits each colour seen at one of COLMAP's points as the point's own colour times its photo's gain."""
    points, logs = [], []
    for view in survey.views:
        small, local = view.shrunk(PATCH), view.pose.to_local(survey.points[view.points])
        colours = small.colours_at(pixels := small.camera.project(local))
        usable = ((colours > USABLE[0]) & (colours < USABLE[1])).all(1) & small.shows(pixels)
        points.append(view.points[usable])
        logs.append(np.log(colours[usable]))
    gains, rows = np.zeros((len(survey.views), 3)), np.concatenate(points)
    counts = np.maximum(np.bincount(rows, minlength=len(survey.points)), 1)[:, None]
    for _ in range(ROUNDS):
        evened = np.vstack([seen - gain for seen, gain in zip(logs, gains, strict=True)])
        own = np.column_stack([np.bincount(rows, channel, len(counts)) for channel in evened.T]) / counts
        for gain, seen, which in zip(gains, logs, points, strict=True):
            if len(which) >= FEWEST_POINTS:
                gain[:] = np.mean(seen - own[which], axis=0)
        gains -= np.median(gains, axis=0)
    views = [replace(view, gain=np.exp(gain)) for view, gain in zip(survey.views, gains, strict=True)]
    return Survey(views, survey.points)
