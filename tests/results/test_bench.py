import functools
import json
import math
import shlex
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import stable_baselines3
import torch
from gymnasium.vector import AsyncVectorEnv
from PIL import Image
from scipy import ndimage

import gsplat_on_cpu
from helpers import command, psnr, random_splats
from liqnav.bench import detail, flying, rendering, starting
from liqnav.bench import figure as timing
from liqnav.bench.figure import Figure
from liqnav.bench.learn import ddpg_updates, gpu, policy_step
from liqnav.bench.subject import Subject
from liqnav.cli.main import main
from liqnav_adapt.learn import Agent
from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.geometry import Pose
from liqnav_policy.policy_file import Policy
from liqnav_sim.render.cpu import CpuRenderer, instruction_sets
from liqnav_sim.render.reference import render_reference
from liqnav_sim.render.textbook import render_textbook
from liqnav_sim.splats.files import write_ply
from liqnav_sim.timing import TICK_RATE
from liqnav_sim.vector_environment import VectorFlightEnv
from liqnav_sim.world import World


@pytest.fixture(autouse=True)
def torch_threads_as_before():
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def data(tmp_path, small_room):
    (tmp_path / "views").mkdir()
    write_ply(tmp_path / "room.ply", small_room.splats)
    picture = render_textbook(small_room.splats, POLICY_CAMERA, Pose.level((0, 0, 1), np.radians(20)))
    Image.fromarray(picture).save(tmp_path / "views/0.png")
    view = {"scene": "room.ply", "pose": [0, 0, 1, 20], "image": "views/0.png"}
    (tmp_path / "views/views.json").write_text(json.dumps([view]))
    return tmp_path


@pytest.fixture
def costs(monkeypatch):
    """The bench's clock moves only by the milliseconds that a test charges for calls, which are still made."""
    spent = []

    def charge(owner, name, price):
        real = getattr(owner, name)

        def charged(*arguments, **options):
            spent.append(price(*arguments) if callable(price) else price)
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, charged)

    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: math.fsum(spent) / 1e3))
    return charge


@pytest.fixture
def bench(data, capsys):
    def figures(part, *options):
        report = command(capsys, "bench", "--data", data, "--rounds", 1, "--only", part, *options)
        return {key: (row["value"], row["baseline"], row["ratio"]) for key, row in report["figures"].items()}

    return figures


def near(*values):
    return pytest.approx(values)


def test_the_baseline_draws_the_same_picture():
    splats, camera = random_splats(np.random.default_rng(0), degree=3), Camera.centred(131, 75, 90)
    exact = render_reference(splats, camera, Pose.level((0, 0.3, 0), 0.2)).rgb
    assert np.abs(render_textbook(splats, camera, Pose.level((0, 0.3, 0), 0.2)).astype(int) - exact).max() <= 1


def test_the_baseline_network_has_the_papers_convolutions():
    convolutions = policy_step.PaperNetwork().backbone[:-1]
    assert sum(weights.numel() for weights in convolutions.parameters()) == 103_652


def test_a_ratio_above_one_is_a_gain_for_times_and_rates_alike():
    assert Figure("", "", 2, "ms", 8).ratio == Figure("", "", 8, "steps/s", 2).ratio == 4


def test_a_time_is_the_median_of_turns_after_an_untimed_round(costs):
    order, prices = [], {"a": iter([900, 8, 80, 4]), "b": iter([900, 2, 6, 40])}
    costs(work := SimpleNamespace(do=order.append), "do", lambda name: next(prices[name]))
    times = timing.timed_in_turns(3, {"a": lambda: work.do("a"), "b": lambda: work.do("b")}, per=2)
    assert (times, "".join(order)) == (pytest.approx({"a": 4, "b": 3}), "abababab")


def test_the_renderers_figures_are_for_one_frame_and_for_its_worst_picture(data, costs, bench):
    picture, views = np.asarray(Image.open(data / "views/0.png")), json.loads((data / "views/views.json").read_text())
    Image.fromarray(marred := picture ^ 16).save(data / "views/1.png")
    (data / "views/views.json").write_text(json.dumps([*views, views[0] | {"image": "views/1.png"}]))
    costs(CpuRenderer, "render", lambda _, camera, pose: camera.width / 128)
    costs(rendering, "render_textbook", lambda _, camera, pose: camera.width / 16)
    baseline = shlex.join([sys.executable, "-c", "print('{\"cpu_ms_per_frame\": 50}')"])
    figures, subject = bench("renderer", "--baseline", baseline), Subject.from_data(data, 1, None)
    assert figures["frame_640x480"] == near(5, 40, 8)
    for name in instruction_sets():
        assert (figures[f"frame_{name}"], figures[f"frame_{name}_given"]) == (near(2, 16, 8), near(2, 50, 25))
        drawn = CpuRenderer(subject.scene.splats, 1, name).render(POLICY_CAMERA, subject.poses[0]).rgb
        assert psnr(drawn, picture) > 45
        assert figures[f"psnr_{name}"][0] == pytest.approx(psnr(drawn, marred))
        assert figures[f"psnr_{name}"][0] == pytest.approx(20 * np.log10(255 / 16), abs=0.2)


def test_threads_and_growth_are_set_against_one_thread_and_the_scene_alone(costs, bench, monkeypatch, small_room):
    class Renderer(CpuRenderer):
        def __init__(self, splats, threads, lod=False):
            super().__init__(splats, threads)
            self.price = 6 * len(getattr(splats, "source", splats)) / len(small_room.splats) / threads

    monkeypatch.setattr(rendering, "CpuRenderer", Renderer)
    costs(Renderer, "render", lambda renderer, *_: renderer.price)
    assert bench("growth") == dict.fromkeys(("growth_hidden", "growth_far", "growth_far_lod"), near(60, 6, 0.1))
    costs(Renderer, "render_batch", lambda _, camera, poses, *__: 2 * len(poses) * (len(poses) > 1))
    assert bench("threads") == {
        "two_threads": near(3, 6, 2),
        "two_threads_batch": near(2, 6, 3),
        "two_processes": near(3, 6, 2),
    }


def test_small_frames_are_set_against_the_baseline_and_an_averaged_down_picture(costs, bench, small_room):
    costs(CpuRenderer, "render_views", lambda renderer, camera, views, *_: 1 if renderer.lod else 4)
    costs(rendering, "render_textbook", 100)
    figures = bench("small")
    assert (figures["small"], figures["small_lod"], figures["small_lod_depth"]) == (
        near(4, 100, 25),
        *[near(1, 100, 100)] * 2,
    )
    assert 25 < figures["lod_psnr"][0] == figures["lod_worst_psnr"][0] < 60
    assert figures["lod_depth"][0] > 90


def test_the_far_copies_are_in_plain_sight(data, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        detail, "drawing", lambda r, poses, camera: lambda: drawn.append(r.render(camera, poses[0]).depth)
    )
    assert [figure.key for figure in detail.far_growth(Subject.from_data(data, 1, None))] == ["sight", "sight_lod"]
    near_only, grown = (np.isfinite(depth) & (depth > 50) for depth in drawn[-2:])
    assert not near_only.any()
    assert ndimage.label(grown)[1] == 9


def test_the_closed_loop_is_flown_time_over_spent_time(costs, bench, monkeypatch):
    monkeypatch.setattr(flying, "RUNS", 2)
    monkeypatch.setattr("liqnav.bench.flying.sim_settings", functools.partial(flying.sim_settings, seconds=1))
    costs(World, "step", lambda world, _: 1e3 / TICK_RATE / {"cpu": 40, "pybullet": 10}[world.settings.renderer])
    prices = {"cpu": 3, "pybullet": 15}
    costs(World, "view", lambda world, *_: 0 if world.episode.flying else prices[world.settings.renderer])
    assert bench("loop") == {"closed_loop": near(40, 10, 4), "camera": near(3, 15, 5)}


def test_rates_count_every_step_and_update(costs, bench, monkeypatch):
    for module, name in ((flying, "STEPS"), (policy_step, "STEPS"), (ddpg_updates, "UPDATES")):
        monkeypatch.setattr(module, name, 3)
    monkeypatch.setattr(ddpg_updates, "TRANSITIONS", 300)
    monkeypatch.setattr(flying, "VEHICLES", 4)
    costs(AsyncVectorEnv, "step", 20)
    costs(VectorFlightEnv, "step", lambda environment, _: 5 if environment._model.world.settings.lod else 10)
    assert bench("gymnasium") == {"environment": near(400, 100, 4), "environment_lod": near(800, 100, 8)}
    costs(Policy, "step", 0.5)
    costs(policy_step.PaperNetwork, "forward", 3)
    assert bench("policy") == {"policy_step": near(0.5, 3, 6)}
    costs(Agent, "update", lambda _, updates: 0.5 * updates)
    costs(stable_baselines3.DDPG, "train", lambda _, updates, batch: updates * batch / 64)
    assert bench("ddpg") == {"ddpg": near(2000, 500, 4), "ddpg_paper": near(2000, 320, 6.25)}


def test_start_up_is_in_seconds_and_its_commands_run(costs, bench, monkeypatch):
    done = set()

    def once(line, **options):
        if tuple(line) not in done:
            subprocess.run(line, **options)
        done.add(tuple(line))

    prices = {"-c": 20, "--help": 100, "--up": 700, "render": 1500}
    is_first = []

    def noted(line, env, **options):
        is_first.append(not env["LIQNAV_CACHE"].endswith("/cache"))
        starting.subprocess.charged(line, env=env, **options)

    monkeypatch.setattr(starting, "subprocess", SimpleNamespace(run=noted, charged=once))
    costs(
        starting.subprocess,
        "charged",
        lambda line: (1 + is_first[-1]) * next(p for word, p in prices.items() if word in line),
    )
    assert bench("start") == {
        "help": near(0.1, 0.02, 0.2),
        "first_frame": near(0.7, 1.4, 2),
        "first_frame_aligned": near(1.5, 3, 2),
    }


def test_the_gpu_part_is_measured_or_says_why_not(data, capsys):
    report = command(capsys, "bench", "--data", data, "--rounds", 1, "--only", "gpu")
    assert ("gpu" in report["figures"]) != ("gpu" in report["skipped"])


def test_the_gpu_part_calls_gsplat_both_ways_for_every_frame(data, costs, monkeypatch):
    gsplat_on_cpu.install(monkeypatch)
    monkeypatch.setattr(gpu, "FRAMES", 2)
    monkeypatch.setattr(gpu, "POLICY_CAMERA", Camera.centred(32, 16, 20))
    write_ply(data / "room.ply", random_splats(np.random.default_rng(0), 50))
    costs(gpu.gsplat, "rasterization", lambda *arguments: 4 * len(arguments[5]))
    costs(gpu.cuda.CudaRenderer, "render_batch", lambda _, camera, poses: len(poses))
    (figure,) = gpu.gpu(Subject.from_data(data, 1, None))
    assert (figure.value, figure.baseline) == near(200, 250)


@pytest.mark.parametrize(
    ("listing", "options", "cause"),
    [
        ("[]", [], "lists views"),
        ('[{"scene": "room.ply"}]', [], "lists views"),
        (None, ["--up", "-y"], "cannot be used with --up"),
        (None, ["--only", "renderer", "--baseline", "true"], "cpu_ms_per_frame"),
    ],
)
def test_bad_input_gets_one_message(data, capsys, listing, options, cause):
    if listing:
        (data / "views/views.json").write_text(listing)
    assert main(["bench", "--data", str(data), *options]) == 2
    assert cause in capsys.readouterr().err
