"""liqnav render"""

import time
from argparse import Namespace
from collections.abc import Iterator

from liqnav.cli.result import Result
from liqnav.poses import level_pose, read_poses
from liqnav.progress import progress_bar
from liqnav.reports.pictures import check_picture_output, write_pictures
from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.geometry import Pixels
from liqnav_core.settings import validate
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.scene import load_scene

VIDEO_FPS = 30


def run(arguments: Namespace) -> Result:
    width, height = arguments.size
    focal = POLICY_CAMERA.fx * width / POLICY_CAMERA.width if arguments.focal is None else arguments.focal
    lens = {"width": width, "height": height, "fx": focal, "fy": focal, "cx": width / 2, "cy": height / 2}
    camera = validate(Camera, lens, "--size and --focal")
    poses = read_poses(arguments.poses) if arguments.poses else [level_pose(*arguments.pose)]
    check_picture_output(arguments.out, camera, len(poses))
    renderer = CpuRenderer(load_scene(arguments.scene, arguments.up).splats, arguments.threads)
    durations = []

    def frames() -> Iterator[Pixels]:
        with progress_bar("rendering", len(poses), "frame") as bar:
            for pose in poses:
                started = time.perf_counter()
                frame = renderer.render(camera, pose)
                durations.append(time.perf_counter() - started)
                yield frame.rgb
                bar.update()

    files = write_pictures(arguments.out, frames(), camera, len(poses), VIDEO_FPS)
    milliseconds = 1e3 * sum(durations) / len(poses)
    data = {
        "frames": len(poses),
        "files": [str(path.absolute()) for path in files],
        "ms_per_frame": milliseconds,
        "threads": renderer.threads,
        "instruction_set": renderer.instruction_set,
    }
    written = files[0] if len(files) == 1 else f"{files[0]} to {files[-1]}"
    return Result(data, f"wrote {written} ({milliseconds:.1f} ms a frame)")
