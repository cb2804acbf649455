"""liqnav scene map"""

from argparse import Namespace

from liqnav.cli.result import Result
from liqnav.jobs.inputs import scene_input
from liqnav.reports.map_plan import write_plan
from liqnav_core.errors import InputError
from liqnav_core.files import check_writable, publish, scratch_folder, writing
from liqnav_core.map_file import map_bytes
from liqnav_sim.scenes.clearance_grid import distance_grid
from liqnav_sim.scenes.scene import load_scene


def run(arguments: Namespace) -> Result:
    if (out := arguments.out).suffix.lower() != ".npz":
        raise InputError(f"{out}: the output must end in .npz")
    for file in (out, plan := out.with_suffix(".png")):
        check_writable(file, keep=True)
        if file.exists() and any(map(file.samefile, scene_input(arguments.scene).files)):
            raise InputError(f"{file}: {arguments.scene} is made from this file; choose another name")
        if file.exists() and not arguments.replace:
            raise InputError(f"{file}: exists already; choose another name, or add --replace")
    scene = load_scene(arguments.scene, arguments.up)
    data = map_bytes(grid := distance_grid(scene))
    with writing(out), scratch_folder(out.parent) as scratch:
        (scratch / out.name).write_bytes(data)
        write_plan(scratch / plan.name, scene, grid)
        publish(scratch, [plan.name, out.name], keep=True)
    size, floor = [round(grid.cell * cells, 3) for cells in grid.distances.shape], float(scene.free_space.floor)
    summary = {"file": str(out.absolute()), "plan": str(plan.absolute()), "bytes": len(data), "size": size}
    text = "wrote {:.1f} by {:.1f} by {:.1f} m".format(*size) + f" in {len(data) / 1000:.0f} kB to {out}"
    lines = [f"{text}, and its plan to {plan}; the floor is at z = {floor:.2f} m", *filter(None, [scene.scale_guess])]
    return Result(summary | {"floor": floor, "scale_guess": scene.scale_guess}, "\n".join(lines))
