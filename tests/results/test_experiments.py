"""Each experiment runs whole, at a small share of its effort. Its findings are measured by running it in full."""

import json

import cv2
import numpy as np
import pytest

from helpers import command
from liqnav.cli.main import main
from liqnav.experiments import adaptation, algorithms, lean, study, tasks, transfer
from liqnav.experiments.study import Study
from liqnav.jobs.workers import Workers
from liqnav.reports.tables import spread

RATE_CELLS = {"MAE (°/s)": ("mae", 1, 2), "Sm × 10⁴": ("smoothness", 1e4, 2), "Power (W)": ("power", 1, 1)}


@pytest.fixture
def experiment(tmp_path, capsys, monkeypatch):
    """Runs one, and then again with nothing left to run. Returns the rows of its table, and its runs."""

    def run(name, seeds=1):
        options = ("experiment", name, "--seeds", seeds, "--effort", 0.02, "--workers", 1, "--out", tmp_path)
        summary, table = command(capsys, *options), (tmp_path / name / "table.md").read_text()
        assert json.loads((tmp_path / name / "summary.json").read_text()) == summary
        assert f"Seeds: {seeds}, at 0.02 of the full effort" in table
        assert "nan" not in table
        assert cv2.imread(str(tmp_path / name / "plot.png")).std() > 10
        monkeypatch.setattr(study, "_joined", lambda *_: pytest.fail("a finished run was repeated"))
        assert main(list(map(str, options))) == 0
        assert table in capsys.readouterr().out
        lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines() if "|" in line]
        print(table)  # shown when a test fails
        return [dict(zip(lines[0], line, strict=True)) for line in lines[2:]], summary["runs"]

    return run


def check_rate_cells(row, run):
    for heading, (key, scale, digits) in RATE_CELLS.items():
        assert row[heading] == f"{run[key] * scale:.{digits}f}"


def test_lean_tabulates_where_each_agent_settles(experiment):
    rows, runs = experiment("lean")
    stages = ("original", "naive", "anchored", lean.HEAVY)
    assert [run["algorithm"] for run in runs] == ["ddpg", "sac", "td3"]
    assert rows == [
        {"Algorithm": run["algorithm"].upper(), "Agent": stage}
        | {"Settles at (°)": f"{np.mean(run[stage]['angles'][-100:]):.1f}"}
        | {"Source": f"{run[stage]['source']:.1f}", "Target": f"{run[stage]['target']:.1f}"}
        for run in runs
        for stage in stages
    ]
    for agent in (run[stage] for run in runs for stage in stages):  # at this effort it is scored on that one episode
        errors = np.abs((np.array(agent["angles"]) - 10 + 180) % 360 - 180)
        assert agent["source"] == pytest.approx(np.sum(1 - errors / 180), abs=0.02)


def test_transfer_scores_each_agent_on_both_domains(experiment):
    rows, runs = experiment("transfer")
    assert [(row["Task"], row["Agent"], row["Source"], row["Target"]) for row in rows] == [
        (task, stage, f"{run[stage]['source']:.1f}", f"{run[stage]['target']:.1f}")
        for task, run in zip(("pendulum", "reacher", "lander"), runs, strict=True)
        for stage in ("original", "naive", "anchored")
    ]
    pendulum, reacher, lander = runs  # only the lander's tuning outlasts its warm-up at this effort
    assert all(run["original"]["target"] > run["original"]["source"] for run in (pendulum, reacher))  # it is easier
    assert len({lander[stage][domain] for stage in transfer.STAGES for domain in transfer.DOMAINS}) == 6


def test_transfer_gives_the_spread_over_seeds_and_the_worst_seed(experiment, monkeypatch):
    def scripted(task, seed, effort):
        scores = {"original": (200, 100), "naive": (100 + 20 * seed, 150 - 10 * seed), "anchored": (190, 98 + seed)}
        return {stage: {"source": source, "target": target} for stage, (source, target) in scores.items()}

    monkeypatch.setattr(transfer, "transfer", scripted)
    rows, _ = experiment("transfer", seeds=3)
    assert [list(row.values())[1:] for row in rows] == 3 * [
        ["original", "200.0 ± 0.0", "100.0 ± 0.0", "100.0%", "+0.0"],
        ["naive", "120.0 ± 20.0", "140.0 ± 10.0", "50.0%", "+30.0"],
        ["anchored", "190.0 ± 0.0", "99.0 ± 1.0", "95.0%", "-2.0"],
    ]


def test_composition_trains_each_kind_with_its_own_threshold(experiment):
    rows, runs = experiment("composition")
    kinds = [(level, name) for level in (200, 20, 2) for name in ("multiplicative", "linear")]
    assert [(int(row["Threshold"]), row["Composition"]) for row in rows] == kinds
    assert [(run["threshold"], run["composition"]) for run in runs] == kinds
    for row, run in zip(rows, runs, strict=True):
        check_rate_cells(row, run)
        assert len(run["curve"]) == 10
    assert len({run["smoothness"] for run in runs}) == 6


def test_each_algorithm_is_run_again_with_its_best_trials_values(experiment):
    rows, runs = experiment("algorithms")
    assert [row["Algorithm"] for row in rows] == ["DDPG×", "DDPG", "TD3", "SAC", "PPO"]
    for name, row, trial, final in zip(algorithms.NAMES, rows, runs[:5], runs[5:], strict=True):
        assert (trial["algorithm"], final["algorithm"], final["values"]) == (name, name, trial["values"])
        assert (row["Reward"], row["All 1 trials"]) == (f"{final['reward']:.3f}", f"{trial['reward']:.2f}")
        check_rate_cells(row, final)


def test_the_search_of_each_algorithm_keeps_its_best_trial(experiment, monkeypatch):
    def trial(algorithm, values, number, effort):
        return {"reward": values["discount"]}

    def final(algorithm, values, seed, effort):
        return {"reward": values["discount"], "seconds": 1, "curve": [0.5] * 10}

    for name, value in (("search_trial", trial), ("final_run", final), ("ROUNDS", 150), ("TRIALS_PER_ROUND", 200)):
        monkeypatch.setattr(algorithms, name, value)
    rows, runs = experiment("algorithms")
    for name, row in zip(algorithms.NAMES, rows, strict=True):
        rewards = [run["reward"] for run in runs if run["algorithm"] == name and "number" in run]
        assert (len(rewards), row["Reward"]) == (12, f"{max(rewards):.3f}")


def test_one_safe_step_gains_on_the_gap_and_the_gate_lets_nothing_worse_fly(experiment, monkeypatch):
    monkeypatch.setitem(adaptation.METHODS["with an anchored critic"], "updates", 20)
    monkeypatch.delitem(adaptation.METHODS, "with an anchor")  # the anchored critic covers both of these
    monkeypatch.delitem(adaptation.METHODS, "that critic, with no refinement")
    rows, runs = experiment("adaptation")
    assert [row["Method"] for row in rows][2:-2] == list(adaptation.METHODS)
    runs = {run["method"]: run for run in runs}
    before = runs[adaptation.FIRST]
    for row in rows:
        check_rate_cells(row, run := runs[row["Method"]])
        assert row["Source reward"] == f"{run['source_reward']:.3f}"
        if "steps" in run and run["values"].get("gate", True):
            assert row["Worse / flown"] == f"0 / {run['steps'][0]['accepted']:d}"
            assert (run["mae"] < before["mae"]) == run["steps"][0]["accepted"]
    assert runs["safe"]["mae"] < 0.6 * before["mae"]


def test_jitter_sets_tuning_with_and_without_an_anchor_beside_the_original(experiment):
    rows, runs = experiment("jitter")
    assert [row["Method"] for row in rows] == ["original", "paper", "naive", "tuned PID"]
    for row, run in zip(rows, runs, strict=True):
        check_rate_cells(row, run)
    assert runs[1]["smoothness"] < runs[0]["smoothness"]


def test_a_study_repeats_no_finished_run(tmp_path):
    calls = []

    def square(seed, effort):
        calls.append(seed)
        return {"square": seed**2}

    Study(tmp_path, range(1), Workers(1)).run(square, [{"seed": 2}])
    runs = Study(tmp_path, range(1), Workers(1)).run(square, [{"seed": 3}, {"seed": 2}])
    Study(tmp_path, range(1), Workers(1), effort=0.5).run(square, [{"seed": 2}])
    assert [run["square"] for run in runs] == [9, 4]
    assert calls == [2, 3, 2]


@pytest.mark.parametrize("task", [lean.LEAN, *tasks.TRANSFER.values()], ids=["lean", *tasks.TRANSFER])
def test_each_tasks_rewards_lie_between_zero_and_one(task):
    for environment in (task.source(200), task.target(200)):
        environment.reset(seed=0), environment.action_space.seed(0)
        rewards = [environment.step(environment.action_space.sample())[1] for _ in range(60)]
        assert 0 <= min(rewards) < max(rewards) <= 1


def test_the_reachers_target_domain_has_only_near_goals():
    reacher = tasks.TRANSFER["reacher"]
    environments = reacher.source(1), reacher.target(1)
    source, target = ([np.hypot(*own.reset(seed=seed)[0][4:6]) for seed in range(40)] for own in environments)
    assert max(target) <= 0.1
    assert max(source) > 0.18


def test_spread_is_the_samples_standard_deviation():
    assert (spread([1, 2, 3], 1), spread([2], 0)) == ("2.0 ± 1.0", "2")
