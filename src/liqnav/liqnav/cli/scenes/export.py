"""liqnav scene export"""

from argparse import Namespace
from pathlib import Path

from liqnav.cli.result import Result
from liqnav.jobs.inputs import scene_input
from liqnav_core.errors import InputError
from liqnav_core.files import atomic_output, check_writable
from liqnav_sim.scenes.align import placed
from liqnav_sim.scenes.meshes import mesh_splats
from liqnav_sim.scenes.objects import mesh_up
from liqnav_sim.scenes.scene import load_scene
from liqnav_sim.scenes.scene_file import axis_vector
from liqnav_sim.splats.files import MESH_SUFFIXES, holds_splats, write_ply


def run(arguments: Namespace) -> Result:
    out, source = arguments.out, Path(arguments.scene).expanduser()
    if out.suffix.lower() != ".ply":
        raise InputError(f"{out}: the output must end in .ply")
    check_writable(out, keep=True)
    is_mesh = source.suffix.lower() in MESH_SUFFIXES and not holds_splats(source)
    if out.exists() and any(map(out.samefile, [source] if is_mesh else scene_input(arguments.scene).files)):
        raise InputError(
            f"{out}: {arguments.scene} is made from this file, so it cannot be replaced; choose another name"
        )
    if out.exists() and not arguments.replace:
        raise InputError(f"{out}: exists already; choose another name, or add --replace")
    if is_mesh:
        splats = placed(mesh_splats(source), axis_vector(arguments.up or mesh_up(source)), 1.0)
    else:
        splats = load_scene(arguments.scene, arguments.up).splats
    with atomic_output(out, keep=True) as partial:
        write_ply(partial, splats)
    data = {"file": str(out.absolute()), "gaussians": len(splats), "sh_degree": splats.sh_degree}
    return Result(data, f"wrote {len(splats):,} Gaussians to {out}")
