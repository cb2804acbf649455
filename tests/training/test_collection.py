import contextlib
import errno
import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

from helpers import LIQNAV, ROOT, command, refusal, room, wait_until, write_ply
from liqnav.dataset import Dataset, Index, StoredEpisode, episode_path
from liqnav.jobs.workers import Workers
from liqnav.training.collection import Collection, collect
from liqnav_core.errors import InputError
from liqnav_sim.settings import sim_settings

QUICK = ("--expert", "ours", "--rate", "1", "--up", "+z")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def quick(room_file):
    return Collection(sim_settings(scene=str(room_file), up="+z", rate=1), "ours")


@pytest.fixture(scope="module")
def whole(tmp_path_factory, quick):
    collect(folder := tmp_path_factory.mktemp("whole"), quick, 6, Workers(1))
    return contents(folder)


def test_the_papers_expert_approaches_and_then_turns_at_12_degrees_a_second_for_64_frames_or_more(paper_data):
    for number, episode in enumerate(Dataset(paper_data).episodes):
        turn, distances = 1 - 2 * (number % 2), np.linalg.norm(episode.targets[:, :3], axis=1)
        turning = episode.commands[:, 0] == 0
        first = turning.argmax()
        assert episode.frames >= 64
        assert turning[first:].all()
        assert distances[first] <= 0.5 < distances[first - 1]
        assert episode.dt[first + 1 :].sum() >= 3
        np.testing.assert_allclose(np.degrees(episode.commands[first:, 3]), 12 * turn, rtol=1e-5)
        np.testing.assert_allclose(episode.commands[:first, 0], 0.18 * (distances[:first] - 0.49) + 0.002, atol=1e-6)
        assert episode.dt[0] == 0
        assert 0.0999 < episode.dt[1:].min() < 0.2 < 0.6 < episode.dt.max() <= 1
        red, _, blue = episode.clip(first, first + 1).frames[0, 72, 128].astype(int)
        assert turn * (red - blue) > 100


def test_balls_are_collected_jostled_by_default(tmp_path, capsys, room_file):
    command(
        capsys, "collect", "--scene", room_file, "--up=+z", "--rate", 1, "--episodes", 2, "--workers", 1, "-o", tmp_path
    )
    assert Dataset(tmp_path).collection["expert"] == "jostled"


def test_a_jostled_flight_strays_from_the_papers_and_keeps_its_labels(tmp_path, room_file, paper_data):
    sim = sim_settings(scene=str(room_file), up="+z", irregular=True)
    collect(tmp_path / "data", Collection(sim, "jostled"), 4, Workers(1))
    heights = []
    for episodes in (Dataset(paper_data).episodes, Dataset(tmp_path / "data").episodes):
        heights.append(np.mean([abs(each.targets[(each.commands[:, 0] == 0).argmax(), 2]) for each in episodes]))
        for episode in episodes:
            flying = episode.commands[:, 0] > 0
            (forward, left, up, _), commands = episode.targets[flying].T, episode.commands[flying]
            speed = 0.18 * (np.sqrt(forward**2 + left**2 + up**2) - 0.49) + 0.002
            np.testing.assert_allclose(
                commands.T, [speed, 0 * up, 0.2 * up, 0.2 * np.arctan2(left, forward)], atol=1e-6
            )
    assert heights[0] < 0.01 < 0.03 < heights[1]


def test_a_seed_gives_the_same_bytes_with_two_workers_and_in_two_goes(tmp_path, capsys, room_file, whole):
    options = ("collect", *QUICK, "--scene", room_file, "-o", tmp_path / "data", "--workers", 2)
    assert command(capsys, *options, "--episodes", 2)["flown"] == 2
    assert command(capsys, *options, "--episodes", 6)["flown"] == 4
    assert contents(tmp_path / "data") == whole
    assert "was collected with seed 0" in refusal(capsys, *options, "--seed", 1)
    assert "must be even" in refusal(capsys, *options, "--episodes", 3)
    assert "holds other files" in refusal(capsys, *options, "-o", tmp_path)


def test_a_data_set_follows_what_its_scene_holds_and_not_where_that_lies(tmp_path, capsys, room_file, whole):
    (folder := tmp_path / "data").mkdir()
    for name in ("dataset.json", "episode-000000.npz"):
        (folder / name).write_bytes(whole[name])
    scene = shutil.copy(room_file, tmp_path / "moved.ply")
    options = ("collect", *QUICK, "--scene", scene, "-o", folder, "--workers", 1, "--episodes")
    assert command(capsys, *options, 2)["flown"] == 1
    write_ply(scene, room((4, 4, 2.5)))
    assert "was made with different scene" in refusal(capsys, *options, 4)
    assert contents(folder).items() < whole.items()
    assert len(contents(folder)) == 3


def test_a_released_data_set_goes_on_while_its_files_are_older_and_then_records_them(
    tmp_path, capsys, monkeypatch, room_file, paper_data
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(room_file, "room.ply")
    (gap := Path("gap.yaml")).write_text("delay: 0.004")
    (folder := Path("data")).mkdir()
    for number in range(2):
        shutil.copy(episode_path(paper_data, number), folder)
    index = Path(shutil.copy(ROOT / "tests/releases/v1/dataset.json", folder))
    released, options = index.read_text(), ("collect", "--scene=room.ply", "--up=+z", "-o", folder, "--episodes", 2)
    assert len(Dataset(folder).episodes) == 2

    index.write_text(released.replace('"pid"', '"firmware"').replace('"none"', f'"{gap}"'))
    assert "keys from the default gap" in refusal(capsys, *options, "--rate-loop", "firmware", "--gap", gap)
    index.write_text(released)
    os.utime(index, (0, 0))
    assert "does not record what room.ply held" in refusal(capsys, *options)
    assert index.read_text() == released
    index.touch()
    assert command(capsys, *options)["flown"] == 0
    assert Dataset(folder).collection["content"] == Dataset(paper_data).collection["content"]


def test_pybullets_camera_and_9_hz(tmp_path, capsys, room_file):
    options = ("--scene", room_file, "--renderer", "pybullet", "--rate", 9, "--starts", "half", "--episodes", 2)
    command(capsys, "collect", *QUICK, *options, "-o", tmp_path)
    frames, dt, _ = Dataset(tmp_path).episodes[1].clip(0, 28)
    assert dt.sum() == pytest.approx(3)
    assert np.median(frames[0, :20]) == 255


def test_a_kill_loses_no_finished_episode_and_leaves_no_worker(tmp_path, room_file, quick, whole):
    arguments = [LIQNAV, "collect", *QUICK, "--scene", room_file, "-o", tmp_path]
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            wait_until(episode_path(tmp_path, 1).exists)
            with pytest.raises(InputError, match="another `liqnav collect` is writing there"):
                collect(tmp_path, quick, 6)
        finally:
            process.kill()
    wait_until(lambda: not any(living_in_session(process.pid)))
    finished = len(list(tmp_path.glob("episode-00000[0-5].npz")))
    assert collect(tmp_path, quick, 6, Workers(1)) == 6 - finished
    assert contents(tmp_path).items() >= whole.items()


def living_in_session(session):
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, its_session = stat.read_text().rpartition(")")[2].split()[:4]
            yield state != "Z" and int(its_session) == session


def test_a_full_disk_is_named_and_loses_no_finished_episode(tmp_path, quick, whole, monkeypatch):
    sync = os.fsync

    def fills_up(file):
        if episode_path(tmp_path, 2).exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(file)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fills_up)
        with pytest.raises(InputError, match=r"000003.npz: No space left on device. Finished episodes are kept"):
            collect(tmp_path, quick, 6, Workers(1))
    assert len(contents(tmp_path)) == 4
    assert collect(tmp_path, quick, 6, Workers(1)) == 3
    assert contents(tmp_path) == whole


def test_damaged_episodes_are_named_and_skipped_and_collect_makes_them_again(tmp_path, quick, whole, caplog):
    for name, content in whole.items():
        (tmp_path / name).write_bytes(content)
    cut, flipped, empty = (episode_path(tmp_path, number) for number in (0, 3, 4))
    cut.write_bytes(cut.read_bytes()[:5000])
    flipped.write_bytes(flipped.read_bytes()[:9000] + b"rot" + flipped.read_bytes()[9003:])
    empty.write_bytes(b"")
    data = Dataset(tmp_path)
    assert (len(data.episodes), data.damaged) == (3, [cut, flipped, empty])
    assert all(f"skipping {path}: damaged" in caplog.text for path in data.damaged)
    assert collect(tmp_path, quick, 6, Workers(1)) == 3
    assert contents(tmp_path) == whole


def test_a_changed_byte_is_refused_or_changes_nothing(tmp_path, whole):
    rng, path, content = np.random.default_rng(0), tmp_path / "episode.npz", whole["episode-000000.npz"]
    path.write_bytes(content)
    expected, refused = StoredEpisode(path, Index()).clip(), 0
    for place in [*rng.integers(len(content), size=20), *len(content) - rng.integers(1, 2500, 80)]:
        path.write_bytes(content[:place] + bytes([content[place] ^ 1 << rng.integers(8)]) + content[place + 1 :])
        try:
            clip = StoredEpisode(path, Index()).clip()
        except InputError:
            refused += 1
        else:
            assert all(map(np.array_equal, clip, expected))
    assert refused > 40


def test_the_files_are_as_documented(tmp_path, whole):
    (path := tmp_path / "episode.npz").write_bytes(whole["episode-000001.npz"])
    with np.load(path) as stored:
        count = len(stored["dt"])
        assert (stored["commands"].shape, stored["targets"].shape) == ((count, 4), (count, 4))
        assert json.loads(stored["episode.json"]) == {"source": "blue target"}
    assert zipfile.ZipFile(path).read(f"frames/{count - 1:06}.png").startswith(b"\x89PNG")
    assert json.loads(whole["dataset.json"])["format_version"] == 2


def test_goto_stores_depth_and_a_goal_that_the_expert_reaches(capsys, tmp_path, room_file):
    options = ("--task", "goto", "--scene", room_file, "--up", "+z", "--camera", "32x18@87", "--workers", 1)
    command(capsys, "collect", *options, "--episodes", 1, "-o", tmp_path / "data")
    seen = Dataset(tmp_path / "data").episodes[0].observations(["depth", "goal", "velocity"])
    assert seen["depth"].shape[1:] == (18, 32)
    assert np.linalg.norm(seen["goal"][0]) > 2.9 > 0.6 > np.linalg.norm(seen["goal"][-1])
