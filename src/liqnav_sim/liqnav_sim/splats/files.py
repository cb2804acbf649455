"""Open a splat file of any format."""

from dataclasses import dataclass
from pathlib import Path

from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.ply import read_ply
from liqnav_sim.splats.ply_table import read_header
from liqnav_sim.splats.ply_writer import write_ply

__all__ = ["SUFFIXES", "SplatFile", "open_splats", "read_splats", "write_ply"]

SUFFIXES = (".ply",)


@dataclass(frozen=True)
class SplatFile:
    splats: Splats
    format: str
    dropped: int


def open_splats(path: Path | str) -> SplatFile:
    splats = read_ply(path)
    with open(path, "rb") as file:
        return SplatFile(splats, "PLY", read_header(file).elements["vertex"].count - len(splats))


def read_splats(path: Path | str) -> Splats:
    return open_splats(path).splats
