"""From a scan as it was exported to one that can be flown: upright, in metres, clear of floaters, under a sky."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from liqnav_core.geometry import Floats
from liqnav_sim.scenes.floaters import floaters
from liqnav_sim.scenes.free_space import FreeSpace, NoRoomError
from liqnav_sim.scenes.level import Level, find_level, upright_rotation
from liqnav_sim.scenes.scale import Scale, assumed_scale
from liqnav_sim.scenes.scene_file import AXES, Sky
from liqnav_sim.scenes.sky import lacks_sky, sky_for
from liqnav_sim.splats.cloud import Splats

LEVEL_ENOUGH = math.cos(math.radians(1.5))


@dataclass(frozen=True, eq=False)
class Known:
    """What the user or the photos say about a scan. The rest is estimated."""

    up: Floats | None = None
    up_near: Floats | None = None
    scale: Scale | Callable[[Level], Scale] = assumed_scale
    crop: bool = True
    sky: bool | None = None
    level: Level | None = None  # from the photos, which know it better than the scan does


@dataclass(frozen=True, eq=False)
class Alignment:
    up: Floats
    scale: float
    level: Level | None
    kept: NDArray[np.bool_] | slice = field(default_factory=lambda: slice(None))
    sky: Sky | None = None
    notes: tuple[str, ...] = ()


def placed(scan: Splats, up: Floats, scale: float, origin: Floats | None = None) -> Splats:
    """The scan in the world's frame, with `origin` at zero."""
    if up[2] == 1 and scale == 1 and not np.any(origin):
        return scan
    rotation = upright_rotation(up)
    return scan.transformed(rotation, 0.0 if origin is None else -scale * rotation @ origin, scale)


def align(scan: Splats, known: Known | None = None) -> Alignment:
    """A scan that is already level and in metres keeps its coordinates."""
    known = known or Known()
    from_photos = known.level if known.up is None else None
    level = from_photos or find_level(scan, known.up_near if known.up is None else known.up)
    up, up_note = _up(level, known)
    if isinstance(known.scale, Scale):
        scale = known.scale
    else:
        scale = known.scale(level) if level else Scale(1.0, "it has no floor to measure a height from", True)
    alignment = Alignment(up, scale.metres, level, notes=(up_note, scale.note))
    if not known.crop and known.sky is False:
        return alignment

    world = placed(replace(scan, sh_rest=scan.sh_rest[:, :0]), up, scale.metres)
    try:
        space = FreeSpace(world, from_photos.floor * scale.metres if from_photos else None)
    except NoRoomError:
        return alignment  # it can still be looked at, and flying it will say what is wrong
    if known.crop and (cropped := floaters(world, space)).any():
        note = f"cropped {cropped.sum():,} floaters from {len(scan):,} Gaussians"
        alignment = replace(alignment, kept=~cropped, notes=(*alignment.notes, note))
    if known.sky or (known.sky is None and lacks_sky(world, space)):
        alignment = replace(alignment, sky=sky_for(world, space.floor), notes=(*alignment.notes, "added a sky"))
    return alignment


def _up(level: Level | None, known: Known) -> tuple[Floats, str]:
    if known.up is not None:
        return known.up, f"up is {_named(known.up)}, as given"
    if level is None:
        up = np.array(AXES["+z"]) if known.up_near is None else known.up_near
        return up, f"found no floor, so assumed that up is {_named(up)}"
    if level.is_guessed:
        return level.up, f"found no floor, so assumed that up is {_named(level.up)}"
    nearest = max(map(np.array, AXES.values()), key=lambda axis: axis @ level.up)
    # A few centimetres over a room are not worth changing every coordinate that the user knows.
    drift = level.radius * math.sqrt(max(0, 1 - (nearest @ level.up) ** 2)) / (level.top - level.floor + 1e-12)
    up = nearest if nearest @ level.up > LEVEL_ENOUGH and drift < 0.1 and not known.level else level.up
    return up, f"up is {_named(up)}, from its {'floor and ceiling' if level.ceiling is not None else 'ground'}"


def _named(direction: Floats) -> str:
    names = [name for name, axis in AXES.items() if np.array_equal(axis, direction)]
    return names[0] if names else "({:.3f}, {:.3f}, {:.3f})".format(*direction)
