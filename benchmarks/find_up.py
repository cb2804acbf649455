"""How far from the truth `up` is estimated, over random rotations, scales and parts of real and generated scenes.

python benchmarks/find_up.py DATA
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from liqnav_sim.scenes.level import find_level
from liqnav_sim.scenes.scene import load_scene
from liqnav_sim.splats.cloud import Splats

ROTATIONS = 20


def errors(upright: Splats, rotations: int, rng: np.random.Generator) -> list[float]:
    """In degrees. No answer counts as 180."""
    found = []
    for _ in range(rotations):
        rotation = Rotation.random(random_state=rng).as_matrix()
        level = find_level(upright.transformed(rotation, rng.normal(0, 10, 3), 10 ** rng.uniform(-1, 1)))
        found.append(float(np.degrees(np.arccos(np.clip(level.up @ rotation[:, 2], -1, 1)))) if level else 180.0)
    return found


def part(splats: Splats, half: float, rng: np.random.Generator) -> Splats:
    middle = splats.means[rng.integers(len(splats)), :2]
    return splats.select(np.abs(splats.means[:, :2] - middle).max(1) < half)


def main(data: Path) -> None:
    rng = np.random.default_rng(0)
    flat = load_scene(data / "scenes/flat.compressed.ply", "+z").splats
    campsite = load_scene(data / "scenes/campsite.compressed.ply", "-y").splats
    cases = {
        "flat": ([flat], ROTATIONS),
        "campsite": ([campsite], ROTATIONS),
        "flat without its ceiling": ([flat.select(flat.means[:, 2] < 1.6)], 5),
        "8 m squares of the flat": ([part(flat, 4, rng) for _ in range(20)], 1),
        "8-unit squares of the campsite": ([part(campsite, 4, rng) for _ in range(20)], 1),
        "generated halls and grounds": (
            [load_scene(f"{n}:{k}").splats for n in ("hall", "outdoor") for k in range(3)],
            1,
        ),
    }
    for name, (scenes, rotations) in cases.items():
        started = time.perf_counter()
        degrees = np.concatenate([errors(scene, rotations, rng) for scene in scenes])
        seconds = (time.perf_counter() - started) / len(degrees)
        within = f"{(degrees < 3).sum()} of {len(degrees)} within 3°"
        print(f"{name}: {within}, worst {degrees.max():.2f}°, {seconds:.2f} s each")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
