"""liqnav render"""

import time
from argparse import Namespace
from collections.abc import Iterator

from liqnav.cli.result import Result
from liqnav.reports.pictures import check_picture_output, write_pictures
from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.geometry import Pixels
from liqnav_core.poses import level_pose, read_poses
from liqnav_core.progress import progress_bar
from liqnav_core.settings import validate
from liqnav_sim.render.cpu import SplatObject
from liqnav_sim.render.interface import make_renderer
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.scenes.scene import load_scene

VIDEO_FPS = 30
BATCH_PIXELS = 2_000_000


def run(arguments: Namespace) -> Result:
    width, height = arguments.size
    focal = POLICY_CAMERA.fx * width / POLICY_CAMERA.width if arguments.focal is None else arguments.focal
    lens = {"width": width, "height": height, "fx": focal, "fy": focal, "cx": width / 2, "cy": height / 2}
    camera = validate(Camera, lens, "--size and --focal")
    poses = read_poses(arguments.poses) if arguments.poses else [level_pose(*arguments.pose)]
    check_picture_output(arguments.out, (width, height), len(poses))
    scene = load_scene(arguments.scene, arguments.up)
    renderer = make_renderer(scene, arguments.renderer or "auto", arguments.threads, arguments.lod)
    objects = [SplatObject(PackedSplats(item.splats), item.pose_at(0)) for item in scene.distractors]
    for item in objects:
        item.splats.levels(arguments.lod)  # before the clock starts
    batch = max(1, BATCH_PIXELS // (width * height))
    durations = []

    def frames() -> Iterator[Pixels]:
        with progress_bar("rendering", len(poses), "frame") as bar:
            for start in range(0, len(poses), batch):
                started = time.perf_counter()
                drawn = renderer.render_batch(camera, poses[start : start + batch], objects)
                durations.append(time.perf_counter() - started)
                yield from (frame.rgb for frame in drawn)
                bar.update(len(drawn))

    files = write_pictures(arguments.out, frames(), (width, height), len(poses), VIDEO_FPS)
    milliseconds = 1e3 * sum(durations) / len(poses)
    data = {
        "frames": len(poses),
        "files": [str(path.absolute()) for path in files],
        "ms_per_frame": milliseconds,
        "renderer": renderer.name,
        "lod": arguments.lod,
        "threads": getattr(renderer, "threads", None),
        "instruction_set": getattr(renderer, "instruction_set", None),
    }
    written = files[0] if len(files) == 1 else f"{files[0]} to {files[-1]}"
    return Result(data, f"wrote {written} ({milliseconds:.1f} ms a frame)")
