"""A distant, blurred copy of what the photos show in each direction, so that what they missed is not black."""

import math

import numpy as np

from liqnav_sim.capture.survey import Survey
from liqnav_sim.scenes.surfaces import surfels
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.harmonics import sphere_directions

POINTS = 1500
RADIUS = 400.0  # in the survey's units, a hundred times as far as what the photos show
SHARPNESS = 60  # blurs over about 10°
REACH = math.cos(math.radians(20))  # beyond any photo's edge; further off is left to the sky
SAMPLES_ACROSS = 16


def with_backdrop(splats: Splats, survey: Survey) -> Splats:
    outward = sphere_directions(POINTS)
    sums, weights, nearest = np.zeros((POINTS, 3)), np.zeros(POINTS), np.full(POINTS, -1.0)
    for view in survey.training:
        small = view.shrunk(max(1, min(view.planes.shape[1:]) // SAMPLES_ACROSS))
        pixels = np.argwhere(np.ones((small.camera.width, small.camera.height))) + 0.5
        rays = small.unproject(pixels, np.ones(len(pixels))) - view.pose.position
        cosines = outward @ (rays / np.linalg.norm(rays, axis=1, keepdims=True)).T
        shares = np.exp(SHARPNESS * (cosines - 1))
        sums += shares @ small.colours_at(pixels) / view.gain
        weights += shares.sum(1)
        nearest = np.maximum(nearest, cosines.max(1))
    seen, middle = nearest > REACH, np.mean([view.pose.position for view in survey.training], axis=0)
    spacing = 1.3 * RADIUS * math.sqrt(4 * math.pi / POINTS)
    dome = surfels(middle + RADIUS * outward[seen], outward[seen], sums[seen] / weights[seen, None], spacing)
    return Splats.join([splats, dome])
