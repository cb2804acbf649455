"""Proposes places to fly to, spread over a scene."""

import numpy as np

from liqnav_sim.scenes.free_space import CRUISE_HEIGHT, FreeSpace
from liqnav_sim.scenes.scene_file import Place

MOST = 6
APART = 2.5  # m, at least; so that no point is within a metre of two
ROOMY, TIGHT = 0.55, 0.4  # m of clearance that a place should have, and must
CANDIDATES, ROUNDS = 4000, 10


def propose_places(space: FreeSpace) -> tuple[Place, ...]:
    """The roomy points nearest to the middles of equal shares of the flyable region."""
    plan = space.region_points[:: 1 + len(space.region_points) // CANDIDATES]
    points = np.column_stack([plan, np.full(len(plan), space.floor + CRUISE_HEIGHT)])
    room = space.clearance(points)
    # Beginning from the far corners leaves no room without one.
    middles = [plan[np.linalg.norm(plan - plan.mean(0), axis=1).argmax()]]
    while len(middles) < MOST:
        middles.append(plan[np.linalg.norm(plan[:, None] - middles, axis=2).min(1).argmax()])
    for _ in range(ROUNDS):
        shares = np.linalg.norm(plan[:, None] - middles, axis=2).argmin(1)
        middles = [plan[shares == share].mean(0) for share in np.unique(shares)]
    chosen, costs = [], np.where(room >= TIGHT, 10 * np.maximum(ROOMY - room, 0), np.inf)
    for middle in middles:
        if np.isfinite(costs[best := (costs + np.linalg.norm(plan - middle, axis=1)).argmin()]):
            chosen.append(points[best].round(2).tolist())
            costs[np.linalg.norm(plan - plan[best], axis=1) < APART] = np.inf
    return tuple(Place(name=f"place-{number}", x=x, y=y, z=z) for number, (x, y, z) in enumerate(sorted(chosen), 1))
