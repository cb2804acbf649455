"""Packs, merges, draws and trains degenerate Gaussians with the kernel in the given folder, on each of its builds.

Then flies a vehicle, matches pictures of noise, and asks its grids about points at their edges, and far outside.
"""

import sys
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

import liqnav_sim.render
from helpers import random_splats
from liqnav_core.camera import Camera
from liqnav_core.distance_grid import DistanceGrid
from liqnav_core.geometry import Command, Pose
from liqnav_sim.capture import survey
from liqnav_sim.capture.cpu_fitter import CpuFitter
from liqnav_sim.capture.gaussians import Gaussians
from liqnav_sim.capture.stereo import stereo_depths
from liqnav_sim.render.binding import instruction_sets, kernel
from liqnav_sim.render.cpu import CpuRenderer, View
from liqnav_sim.render.grids import centimetres, clearances, described, followed, marched, traced
from liqnav_sim.scenes.solids import solid_voxels
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.compiled_vehicle import CompiledVehicle

liqnav_sim.render.__path__.insert(0, sys.argv[1])
assert kernel()._name.startswith(sys.argv[1])

rng = np.random.default_rng(0)
for name in instruction_sets():
    for width, height, count in [(1, 1, 17000), (3, 145, 1024), (257, 2, 1025), (515, 291, 700)]:
        splats, camera = random_splats(rng, count, degree=2), Camera.centred(width, height, 200)
        extremes = rng.choice(np.float32([0, 1e-30, 1, 1, 1, 1, 1e4, 1e8]), (2, count, 3))
        splats = replace(splats, scales=splats.scales * extremes[0], means=splats.means * extremes[1])
        assert len(solid_voxels(splats))
        renderer = CpuRenderer(splats, 2, name)
        assert renderer.render(camera, Pose()).rgb.any()
        assert renderer.render_batch(camera, [Pose()] * 3)[2].rgb.any()
        for each in (renderer, merged := CpuRenderer(splats, 2, name, lod=True)):
            assert np.isfinite(each.render_views(camera, [View(Pose())] * 2, colour=False)[1].depth).any()
        assert merged.render(camera, Pose()).rgb.any()

        fitter = CpuFitter(2, name)
        fitter.load(Gaussians.from_splats(splats))
        assert fitter.draw(camera, Pose(), np.zeros(3), rng.random((2, height, width))).any()
        fitter.slopes(fitter.compare(np.float32(0.5))[1].copy())
    print(name)

assert np.isfinite(CompiledVehicle(load_airframe()).foresee(Command(1e9, -1e9, 5, 50), (9, 0, 0), 999).position).all()

seen = rng.uniform((2, -1, -1), (4, 1, 1), (30, 3))
for width, height in [(97, 97), (701, 37)]:
    planes, camera = rng.integers(256, size=(3, height, width), dtype=np.uint8), Camera.centred(width, height, 60)
    poses = [Pose(np.array(at)) for at in [(0, 0, 0), (0, 0, 0), (0, 0, 0), (1.9, 0.4, 0), (0, 1e6, 0), (3, 0, 0)]]
    views = [survey.View("", camera, pose, planes, np.arange(len(seen))) for pose in poses]
    assert len(stereo_depths(survey.Survey(views, seen), 2)) == len(poses) - 1

solid = rng.random((9, 12, 7)) < 0.1
room = centimetres(DistanceGrid.from_solids(solid, (0, 0, 0), 0.1).distances)
downhill = marched(rng.uniform(0.01, 100, solid.shape), (1, 1, 1), np.inf)[1]
points = rng.choice([-1e4, -0.2, -0.05, 0, 0.33, 0.6, 0.8, 1.1, 1.15, 1e4], (300, 3))
rooms, fields = (np.repeat(described(cells, (0, 0, 0), 0.1), len(points)) for cells in (room, downhill))
assert clearances(rooms, points[:, None])[0].any()
assert np.isfinite(followed(fields, points, 30)).all()
rotations = Rotation.random(len(points), rng).as_matrix()
assert np.isfinite(traced(rooms, rotations, points, Camera.from_fov(8, 6, 120), 8.0)).any()
