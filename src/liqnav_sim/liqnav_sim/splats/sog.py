"""PlayCanvas's SOG: a meta.json and WebP images with a pixel for each Gaussian, in a zip or a folder."""

import io
import math
import posixpath
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy
from numpy.typing import NDArray
from PIL import Image

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pixels
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.decoding import (
    ANTIALIASED,
    Decoded,
    check_count,
    complete_quaternions,
    damaged,
    in_batches,
    read_up_to,
    truncated,
)
from liqnav_sim.splats.harmonics import BAND_0
from liqnav_sim.splats.sog_meta import Harmonics, parse_meta

ZIP_MAGIC = b"PK\x03\x04"
META_NAME = "meta.json"
MAX_META_BYTES = 1 << 20
PALETTE_COLUMNS = 64
PALETTE_ENTRIES = 1 << 16
FIRST_ROTATION_TAG = 252

# Takes a file's name and the most bytes it may hold.
ReadMember = Callable[[str, int], bytearray]


def decode_bundled(path: Path) -> Decoded:
    try:
        with zipfile.ZipFile(path) as archive:
            metas = [name for name in archive.namelist() if posixpath.basename(name) == META_NAME]
            if len(metas) != 1:
                raise InputError(f"a zip, but not a SOG, which holds one {META_NAME}; unpack it and name the scene")
            folder = posixpath.dirname(metas[0])
            return _decode(META_NAME, lambda name, limit: _read_zipped(archive, posixpath.join(folder, name), limit))
    except InputError:
        raise
    # zipfile reports bad offsets, names and flags with all of these.
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError) as error:
        raise damaged(f"its zip archive is truncated or unreadable ({error})") from error


def decode_unbundled(meta: Path) -> Decoded:
    return _decode(meta.name, lambda name, limit: _read_loose(meta.parent / name, limit))


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise damaged(f"{name} claims {size:,} bytes, and could need {limit:,} at most")


def _read_zipped(archive: zipfile.ZipFile, name: str, limit: int) -> bytearray:
    if name not in archive.namelist():
        raise damaged(f"{name} is missing from it")
    member = archive.getinfo(name)
    _check_size(name, member.file_size, limit)
    # zipfile unpacks the other methods without a bound.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} is neither stored nor deflated; unpack the zip and name its folder")
    with archive.open(member) as stream:
        return read_up_to(stream, limit)


def _read_loose(path: Path, limit: int) -> bytearray:
    if not path.is_file():
        raise InputError(f"{path.name} is missing; keep a SOG's images beside its {META_NAME}")
    _check_size(path.name, path.stat().st_size, limit)
    with path.open("rb") as stream:
        return read_up_to(stream, limit)


def _claimed_pixels(name: str, webp: bytearray) -> int:
    """Read from the header here, because Pillow allocates a WebP's canvas on opening it."""
    if webp[12:16] == b"VP8L":
        sides = int.from_bytes(webp[21:25], "little")
        return ((sides & 0x3FFF) + 1) * ((sides >> 14 & 0x3FFF) + 1)
    if webp[12:16] == b"VP8X":
        return (int.from_bytes(webp[24:27], "little") + 1) * (int.from_bytes(webp[27:30], "little") + 1)
    raise damaged(f"{name} is not a lossless WebP image")


def _read_image(read: ReadMember, name: str, needed_pixels: int) -> Pixels:
    """[H, W, 4]. Writers pad their images, but not by much."""
    max_pixels = 2 * needed_pixels + (1 << 16)
    webp = read(name, 5 * max_pixels)
    if (pixels := _claimed_pixels(name, webp)) > max_pixels:
        raise damaged(f"{name} claims {pixels:,} pixels, and could need {max_pixels:,} at most")
    try:
        with Image.open(io.BytesIO(webp), formats=["WEBP"]) as image:
            return np.asarray(image.convert("RGBA"))
    except (OSError, EOFError) as error:
        raise damaged(f"{name} is truncated or cannot be decoded") from error


def _read_rows(read: ReadMember, name: str, count: int) -> Pixels:
    rows = _read_image(read, name, count).reshape(-1, 4)
    if len(rows) < count:
        raise truncated(f"{name} holds {len(rows):,} of {count:,} Gaussians")
    return rows


def _look_up(levels: Floats, pixels: Pixels) -> Floats:
    channels = levels.shape[1]
    return levels[pixels[..., :channels], np.arange(channels)]


def _sixteen_bits(low: Pixels, high: Pixels) -> NDArray[np.uint16]:
    return high.astype(np.uint16) * 256 + low


def _read_harmonics(read: ReadMember, section: Harmonics | None, count: int) -> tuple[Floats, NDArray[np.uint16]]:
    """The palette [P, K, 3], and each Gaussian's index in it."""
    if section is None:
        return np.zeros((1, 0, 3), np.float32), np.zeros(count, np.uint16)
    palette_name, labels_name = section.files
    image = _read_image(read, palette_name, 15 * PALETTE_ENTRIES)
    if image.shape[1] / PALETTE_COLUMNS not in (3, 8, 15):
        raise damaged(f"{palette_name} is {image.shape[1]} pixels wide, not 192, 512 or 960")
    palette = _look_up(section.levels(3), image.reshape(len(image) * PALETTE_COLUMNS, -1, 4))
    pixels = _read_rows(read, labels_name, count)[:count]
    labels = _sixteen_bits(pixels[:, 0], pixels[:, 1])
    if int(labels.max()) >= len(palette):
        raise damaged(f"{labels_name} points beyond {palette_name}")
    return palette, labels


def _decode(meta_name: str, read: ReadMember) -> Decoded:
    meta = parse_meta(read(meta_name, MAX_META_BYTES))
    count = meta.gaussians
    check_count(count)
    names = (*meta.means.files, *meta.quats.files, *meta.scales.files, *meta.sh0.files)
    low, high, rotations, scales, colours = (_read_rows(read, name, count) for name in names)
    palette, labels = _read_harmonics(read, meta.harmonics, count)
    scale_levels, colour_levels = np.exp(meta.scales.levels(3)), meta.sh0.levels(4)
    opacity_levels = scipy.special.expit(colour_levels[:, 3]) if meta.version == 1 else np.arange(256) / 255
    mins, maxs = np.array(meta.means.mins), np.array(meta.means.maxs)

    def decode_rows(rows: slice) -> Splats:
        log_means = mins + (maxs - mins) * _sixteen_bits(low[rows, :3], high[rows, :3]) / 65535
        tags = rotations[rows, 3]
        quaternions = complete_quaternions((rotations[rows, :3] / 255 - 0.5) * math.sqrt(2), tags % 4)
        quaternions[tags < FIRST_ROTATION_TAG] = np.nan
        return Splats(
            means=np.sign(log_means) * np.expm1(np.abs(log_means)),
            scales=_look_up(scale_levels, scales[rows]),
            quaternions=quaternions,
            opacities=opacity_levels[colours[rows, 3]],
            colours=0.5 + BAND_0 * _look_up(colour_levels[:, :3], colours[rows]),
            sh_rest=palette[labels[rows]],
        )

    warnings = [ANTIALIASED] if meta.model == "antialiased" else []
    return Decoded(in_batches(count, decode_rows), f"SOG v{meta.version}", warnings)
