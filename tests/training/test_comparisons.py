import json

import numpy as np
import onnx
import pytest

from helpers import command
from liqnav.cli.learning import COMPARISONS, MODELS
from liqnav.dataset import Dataset
from liqnav.experiments.comparisons import lab
from liqnav.experiments.comparisons.findings import Findings, mean_of, plot, table
from liqnav.experiments.comparisons.protocols import PROTOCOLS
from liqnav.jobs.workers import Workers
from liqnav.training.cloning.schedules import Stage
from liqnav_policy import paper_models


class ScriptedLab:
    """Every contestant passes red after 40 s and the next after 70, and fails blue; seed 1 fails everything."""

    seeds, targets, unseen = 3, 100, ("scans/flat.compressed.ply",)

    def fly(self, entries):
        good = [("red", "passed", 40.0), ("blue", "passed", 70.0)], [("blue", "wrong_turn", 20.0)]
        runs = {entry: [good[1]] * 4 if entry[0].seed == 1 else [*good, *good] for entry in entries}
        return {
            entry: [run[: 1 if entry[1].task in ("single", "corner") else 2] for run in flown]
            for entry, flown in runs.items()
        }


def test_the_command_line_offers_every_comparison_and_model():
    assert (set(COMPARISONS), set(MODELS)) == (set(PROTOCOLS), set(paper_models.MODELS))


@pytest.mark.parametrize(
    ("name", "row", "column", "value", "paper"),
    [
        ("hikes", "Liquid 3 Hz", "Length of 100", 1, 83.4),
        ("splat", "LSTM", "Blue", 0, 0.43),
        ("splat", "Liquid", "Length of 2", 1, 1.72),
        ("half-time", "Liquid", "Length of 2", 0.5, 1.66),
        ("transfer", "Liquid 9 Hz", "Red", 1, 0.43),
        ("windows", "Uniform", "Corner", 1 / 3, 0.71),
        ("lstm-dt", "LSTM+δt", "Length of 100", 2 / 3, 6.0),
        ("repeatability", "LSTM", "Corner", 1 / 3, 0.95),
        ("rates", "Shipped policy", "30 Hz", 0.5, None),
        ("end-to-end", "Liquid", "Its scene", 1 / 3, 0.96),
        ("end-to-end", "LSTM", "Length of 100", 2 / 3, 1.4),
        ("end-to-end", "Liquid 3 Hz", "Unseen: flat", 1 / 3, None),
    ],
)
def test_each_comparison_scores_its_flights_and_sets_the_paper_beside_them(name, row, column, value, paper):
    findings = PROTOCOLS[name](ScriptedLab())
    score = findings.scores[row][column]
    assert (score.value, score.paper) == (pytest.approx(value), paper)
    assert score.low <= score.value <= score.high
    assert f"| {row} " in table(findings)
    assert [axes.get_title() for axes in plot(findings).axes] == list(findings.tops)


def test_equal_samples_are_not_taken_for_certainty():
    scores = {"same": {"Length": mean_of([2, 2, 2], 2, None)}, "mixed": {"Length": mean_of([0, 1, 2], 2, None)}}
    same, mixed = table(Findings("", scores, {"Length": 2})).splitlines()[2:]
    assert "2.00 [0.88, 2.00]" in same
    assert "1.00 [0.00, 2.00]" in mixed


def test_a_figure_of_the_paper_beyond_a_short_hike_is_marked_as_off_the_scale():
    figure = plot(Findings("", {"Liquid": {"Length": mean_of([19, 20], 20, 56.1)}}, {"Length": 20}))
    assert "the paper, off the scale" in [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_comparison_collects_trains_and_flies_and_repeats_none_of_it(tmp_path, capsys, room_file, monkeypatch):
    monkeypatch.setattr("liqnav.experiments.comparisons.protocols.NAMES", {"lstm": "LSTM"})
    monkeypatch.setattr("liqnav.experiments.comparisons.protocols.RATES", (1.0,))
    options = ("compare", "rates", "--scene", room_file, "--effort", 0.0003, "--flights", 0.01, "--workers", 1)
    first = command(capsys, *options, "--out", tmp_path)
    assert first["rates"]["scores"]["Shipped policy"]["1 Hz"]["value"] == 1
    assert first["rates"]["scores"]["LSTM"]["1 Hz"]["value"] == 0  # five steps teach nothing
    assert json.loads((tmp_path / "rates/summary.json").read_text()) == first["rates"]
    assert "share one frozen encoder" in (tmp_path / "rates/table.md").read_text()
    assert np.fromfile(tmp_path / "rates/plot.png", np.uint8, 4).tobytes() == b"\x89PNG"
    for costly in ("collect", "_train", "_flown"):
        monkeypatch.setattr(lab, costly, None)
    assert command(capsys, *options, "--out", tmp_path) == first


def test_end_to_end_trains_the_papers_cnn_on_jostled_flights_and_flies_it_elsewhere(tmp_path, room_file, monkeypatch):
    monkeypatch.setattr("liqnav.training.cloning.schedules.STAGES", [Stage(1, 20, 1)])
    made = lab.Lab(tmp_path, Workers(1), str(room_file), effort=1e-4, unseen=["outdoor"])
    who, here = lab.Contestant("liquid-3hz", "splat", end_to_end=True), lab.Course("splat", "single", 2, 1.0)
    flown = made.fly([(who, here), (who, here._replace(scene="outdoor"))])
    assert [len(runs) for runs in flown.values()] == [2, 2]
    assert len(list(tmp_path.glob("flights/*.json"))) == 4
    (data,), (policy,) = tmp_path.glob("data/*"), tmp_path.glob("policies/*.onnx")
    assert (Dataset(data).collection["expert"], Dataset(data).collection["rate"]) == ("jostled", 3)
    assert {item.key: item.value for item in onnx.load(policy).metadata_props}["frames"] == "20"
