"""From photos, and from a tilted scan, to a scene that the policy flies:  python benchmarks/capture.py DATA OUT

Every case uses the commands' defaults. The pictures, scenes and previews stay in OUT.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from liqnav_sim.scenes.scene import load_scene
from room_pictures import CAMERAS, write_room_pictures

MAIN_ROOM = (-0.8, -3.7)
CASES = [*CAMERAS, "beach", "campsite"]


def liqnav(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "liqnav", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def measure(case: str, data: Path, out: Path, threads: int) -> str:
    source, scene = data / "photos/brighton_beach", out / case
    if case in CAMERAS:
        source, flat = out / f"{case}-pictures", load_scene(data / "scenes/flat.compressed.ply", "+z")
        write_room_pictures(source, flat, MAIN_ROOM, case, seed=0)
    started = time.perf_counter()
    if case == "campsite":
        made = liqnav("scene", "import", data / "scenes/campsite.compressed.ply", "-o", scene, "--replace")
    else:
        made = liqnav("scene", "capture", source, "-o", scene, "--replace", "--restart", "--threads", threads)
    parts = [f"{case}: {(time.perf_counter() - started) / 60:.1f} min", *made["notes"]]
    parts.append(made["problem"] or f"{made['flyable_area']:.0f} m² can be flown")
    if not made["problem"]:
        score = liqnav("eval", "--scene", scene, "--task", "pair", "--runs", 100)
        parts.append(f"passed {score['passed']}, failed {score['failed']}, out of room {score['out_of_room']}")
    return "\n  ".join(parts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for case in options.cases:
        print(measure(case, options.data, options.out, options.threads), flush=True)
