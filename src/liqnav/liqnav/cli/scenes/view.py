"""liqnav scene view"""

import time
from argparse import Namespace
from contextlib import suppress

from liqnav.cli.result import Result
from liqnav.view.places import PlaceEditor, PlaceMarks
from liqnav.view.server import LocalServer
from liqnav.view.stage import Stage
from liqnav_sim.scenes.scene import load_scene, scene_file_at

FRAME_INTERVAL = 1 / 30  # s


def run(arguments: Namespace) -> Result:
    scene = load_scene(arguments.scene, arguments.up)
    with LocalServer(arguments.port) as server:
        stage = Stage(server, scene, marked=True)
        stage.look_from_above()
        server.gui.add_button("Look from above").on_click(lambda _: stage.look_from_above())
        if stage.space:
            server.gui.add_button("Look from inside").on_click(lambda _: stage.look_from_inside())
            if file := scene_file_at(arguments.scene):
                PlaceEditor(server, stage, scene, file)
            else:
                PlaceMarks(server).show(scene.places)
        with suppress(KeyboardInterrupt):
            server.invite("Ctrl-C ends it")
            started = time.monotonic()
            while True:
                stage.move_distractors(time.monotonic() - started)
                time.sleep(FRAME_INTERVAL)
    area = stage.space.area if stage.space else None
    data = {"scene": scene.name, "address": server.address, "gaussians": len(scene.splats), "shown": stage.shown}
    return Result(data | {"flyable_area": area}, f"closed the view of {scene.name}")
