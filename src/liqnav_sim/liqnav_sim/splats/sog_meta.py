"""A SOG's meta.json. Version 2 quantises with codebooks, and version 1 with ranges."""

import json
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field, NonNegativeInt

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Vector3
from liqnav_core.settings import Settings, validate
from liqnav_sim.splats.decoding import damaged

# No folders: a SOG may name only the files beside it.
FileName = Annotated[str, Field(pattern=r"^[^/\\\x00]+$")]


class _Section(Settings):
    model_config = ConfigDict(extra="ignore")


class Means(_Section):
    files: tuple[FileName, FileName]  # low and high bytes
    mins: Vector3
    maxs: Vector3
    shape: tuple[NonNegativeInt, int] = (0, 3)


class Rotations(_Section):
    files: tuple[FileName]


class _Quantised(_Section):
    # JavaScript writes NaN and infinity as null.
    codebook: Annotated[list[float | None], Field(max_length=256)] | None = None
    mins: float | list[float] = Field(default_factory=list)
    maxs: float | list[float] = Field(default_factory=list)

    def levels(self, channels: int) -> Floats:
        """[256, channels]: the value of each byte, or NaN where it has none."""
        if self.codebook is not None:
            values = np.pad(np.array(self.codebook, float), (0, 256 - len(self.codebook)), constant_values=np.nan)
            return np.tile(values[:, None], channels).astype(np.float32)
        if not {np.size(self.mins), np.size(self.maxs)} <= {1, channels}:
            raise damaged(f"a section of meta.json has neither a codebook nor {channels} mins and maxs")
        return np.linspace(np.resize(self.mins, channels), np.resize(self.maxs, channels), 256, dtype=np.float32)


class Attribute(_Quantised):
    files: tuple[FileName]


class Harmonics(_Quantised):
    files: tuple[FileName, FileName]  # the palette, and each Gaussian's place in it


class Meta(_Section):
    version: Annotated[int, Field(ge=1, le=2)] = 1
    count: NonNegativeInt | None = None
    model: str = "default"
    means: Means
    quats: Rotations
    scales: Attribute
    sh0: Attribute
    harmonics: Harmonics | None = Field(None, alias="shN")

    @property
    def gaussians(self) -> int:
        return self.means.shape[0] if self.count is None else self.count


def parse_meta(data: bytearray) -> Meta:
    try:
        values = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise damaged(f"its JSON is truncated or malformed ({error})") from error
    if not isinstance(values, dict) or "means" not in values:
        raise InputError("not the meta.json of a SOG; of a streamed SOG, name the meta.json of one of its parts")
    return validate(Meta, values, "not SOG version 1 or 2")
