"""Polycam's raw export: a JSON file for each photo, with ARKit's pose in metres and +y up."""

import json
from pathlib import Path
from typing import Any

from liqnav_sim.capture.nerfstudio import Transforms, transforms_from
from liqnav_sim.capture.photos import check_count, natural_order

CAMERAS = ("corrected_cameras", "cameras")  # a large scan lacks the first
UP = (0.0, 1.0, 0.0)
BORDER = 5  # px that straightening may leave black
KEYS = {"fl_x": "fx", "fl_y": "fy", "cx": "cx", "cy": "cy", "w": "width", "h": "height"}


def find_polycam(source: Path) -> Path | None:
    """The folder of its cameras."""
    folders = (parent / name for parent in (source / "keyframes", source) for name in CAMERAS)
    return next((folder for folder in folders if _images(folder).is_dir() and camera_files(folder)), None)


def camera_files(cameras: Path) -> list[Path]:
    return sorted(cameras.glob("[0-9]*.json"), key=natural_order) if cameras.name in CAMERAS else []


def read_polycam(cameras: Path) -> Transforms:
    files, frames, faults = camera_files(cameras), [], []
    check_count(len(files), cameras)
    for file in files:
        try:
            frames.append(_frame(json.loads(file.read_bytes()), f"{_images(cameras).name}/{file.stem}.jpg"))
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            faults.append(f"{file}: is not a camera of Polycam's ({error!r})")
    found = transforms_from({"frames": frames}, cameras)
    return found._replace(faults=faults + found.faults)


def _images(cameras: Path) -> Path:
    return cameras.with_name(cameras.name.replace("cameras", "images"))


def _frame(camera: dict[str, Any], photo: str) -> dict[str, Any]:
    matrix = [[float(camera[f"t_{row}{column}"]) for column in range(4)] for row in range(3)]
    return {"file_path": photo, "transform_matrix": matrix} | {key: camera[name] for key, name in KEYS.items()}
