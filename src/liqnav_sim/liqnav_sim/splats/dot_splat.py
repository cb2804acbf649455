"""antimatter15's .splat: 32 bytes for each Gaussian, with no header and no harmonics."""

from pathlib import Path

import numpy as np

from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.decoding import Decoded, check_count, in_batches, truncated, unit
from liqnav_sim.splats.ply_table import Table

ROW = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("wxyz", "u1", 4)])


def decode_dot_splat(path: Path) -> Decoded:
    count, spare = divmod(path.stat().st_size, ROW.itemsize)
    if spare:
        raise truncated(f"a .splat file is made of {ROW.itemsize}-byte rows, and this ends {spare} bytes into one")
    check_count(count)
    table = np.fromfile(path, ROW, count)
    return Decoded(in_batches(len(table), lambda rows: _decode_rows(table[rows])), ".splat")


def _decode_rows(table: Table) -> Splats:
    rgba = table["rgba"] / 255
    return Splats.plain(table["mean"], np.abs(table["scale"]), rgba[:, :3], rgba[:, 3], unit(table["wxyz"] - 128.0))
