"""Splats as the kernel takes them."""

import ctypes

import numpy as np

from liqnav_sim.cache import Arrays, Cache
from liqnav_sim.render.binding import KernelLevel
from liqnav_sim.render.levels import Level, aligned, finest_level, with_coarser_levels
from liqnav_sim.splats.cloud import Splats


class PackedSplats:
    """Splats ready to draw, at any pose, as a scene or as a moving object. They are packed once, when first needed."""

    def __init__(self, splats: Splats, cache: Cache | None = None) -> None:
        self.source = splats  # for the renderers that have a layout of their own
        self._cache = cache or Cache()
        self._levels: dict[bool, list[Level]] = {}
        self._described: dict[bool, ctypes.Array[KernelLevel]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """A copy packs itself again, since addresses cannot be copied."""
        return PackedSplats, (self.source, self._cache)

    def levels(self, lod: bool = False) -> list[Level]:
        """From the finest, which is the only one without `lod`."""
        if lod not in self._levels:
            arrays = self._cache.get("merged" if lod else "packed", lambda: self._made(lod))
            self._levels[lod] = [
                Level(aligned(arrays[f"chunks{n}"]), aligned(arrays[f"branches{n}"]), arrays[f"sh_rest{n}"], pixel)
                for n, pixel in enumerate(arrays["pixels"].tolist())
            ]
        return self._levels[lod]

    def described(self, lod: bool) -> "ctypes.Array[KernelLevel]":
        if lod not in self._described:
            rows = [
                KernelLevel(*(array.ctypes.data for array in level[:3]), len(level.branches), level.pixel)
                for level in self.levels(lod)
            ]
            self._described[lod] = (KernelLevel * len(rows))(*rows)
        return self._described[lod]

    def _made(self, lod: bool) -> Arrays:
        finest = self._levels[False][0] if False in self._levels else finest_level(self.source)
        levels = with_coarser_levels(finest) if lod else [finest]
        arrays = {f"{name}{n}": getattr(level, name) for n, level in enumerate(levels) for name in Level._fields[:3]}
        return arrays | {"pixels": np.array([level.pixel for level in levels])}
