"""The kernel on CPUs that this machine is not, and under the sanitisers."""

import os
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest

from helpers import SUPPORT, random_splats
from liqnav_core.camera import Camera
from liqnav_core.geometry import Pose
from liqnav_sim.render import cpu
from liqnav_sim.render.kernel import recipe
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.render.reference import render_reference

DRIVER = [f"-I{recipe.SOURCES}", str(SUPPORT / "kernel_driver.c")]
SANITISERS = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"


def draw(command, packed, camera, lod):
    levels = packed.levels(lod)
    parts = (
        cpu.KernelCamera.of(camera),
        np.float32(cpu.ANTI_ALIASED if lod else cpu.EXACT),
        cpu._seen_from(Pose(), cpu.SplatObject(packed, Pose()), lod),
        packed.described(lod),
        np.int64([len(level.sh_rest) for level in levels]),
        *(array for level in levels for array in level[:3]),
    )
    done = subprocess.run(command, input=b"".join(map(bytes, parts)), capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    words, pixels = done.stdout.split(b"\n", 1)
    return *words.decode().split(), np.frombuffer(pixels, np.uint8).reshape(camera.height, camera.width, 3).astype(int)


@pytest.mark.parametrize(
    ("machine", "builds"), [("aarch64", {"max": "neon"}), ("x86_64", {"Nehalem": "sse2", "Haswell": "avx2"})]
)
def test_other_cpus_choose_a_build_they_can_run_and_match_the_reference(tmp_path, machine, builds):
    compiler, emulator = f"{machine}-linux-gnu-gcc", f"qemu-{machine}"
    if not (shutil.which(compiler) and shutil.which(emulator)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"needs {compiler} and qemu-user on {platform.machine()}"
        )
    recipe.build_kernel(tmp_path / "driver", compiler, ["-static", *DRIVER])
    splats, camera = random_splats(np.random.default_rng(0), 1500, degree=3), Camera.centred(131, 75, 90)
    exact, packed, coarse = render_reference(splats, camera, Pose()).rgb, PackedSplats(splats), camera.scaled(0.25)
    merged = cpu.CpuRenderer(packed, lod=True).render(coarse, Pose()).rgb
    assert packed.levels(lod=True)[1].pixel * coarse.fx < np.median(splats.means[:, 0])
    for processor, expected in builds.items():
        name, _, picture = draw(command := [emulator, "-cpu", processor, tmp_path / "driver"], packed, camera, False)
        assert name == expected
        assert np.abs(picture - exact).max() <= 3
        _, count, picture = draw(command, packed, coarse, True)
        assert np.abs(picture - merged).mean() < 0.1
        assert int(count) == pytest.approx(len(packed.levels(lod=True)[1].sh_rest), rel=0.01)


def test_degenerate_gaussians_and_odd_sizes_pass_the_sanitisers(tmp_path):
    recipe.build_kernel(tmp_path / "_kernel.so", f"cc {SANITISERS}")
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    command = [sys.executable, SUPPORT / "sanitised_kernel.py", tmp_path]
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0", "LD_PRELOAD": f"{runtime} libstdc++.so.6"}
    done = subprocess.run(command, capture_output=True, env=environment, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == cpu.instruction_sets()


def test_a_floor_at_zero_is_packed_in_a_process_that_flushes_denormals():
    code = "import torch, helpers, liqnav_sim.render.packing as p; torch.set_flush_denormal(True)\n"
    code += "assert p.PackedSplats(helpers.room()).levels(lod=True)"
    assert subprocess.run([sys.executable, "-c", code], cwd=SUPPORT, timeout=120).returncode == 0


def test_a_missing_compiler_says_what_to_install(tmp_path):
    with pytest.raises(SystemExit, match="apt install build-essential"):
        recipe.build_kernel(tmp_path / "kernel.so", "no-such-compiler")
