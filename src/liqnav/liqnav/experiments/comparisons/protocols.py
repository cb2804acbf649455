"""Who flies what in each comparison, and what the paper found."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from liqnav.experiments.comparisons.findings import Findings, Score, length, mean_of, success
from liqnav.experiments.comparisons.lab import SHIPPED, Camera, Contestant, Course, Lab
from liqnav_sim.tasks.balls.judge import TIME_LIMIT

NAMES = {"liquid": "Liquid", "liquid-3hz": "Liquid 3 Hz", "liquid-9hz": "Liquid 9 Hz", "lstm": "LSTM"}
OURS = "Shipped policy"
HIKE, CORNER, PAIR = Course("pybullet", "hike", 10), Course("pybullet", "corner", 100), Course("splat", "pair", 100)
RATES = (1.0, 3.0, 9.0, 30.0)

# In the order of NAMES. Tables 1, 4 and 5 give red, blue, both, and the mean length of a pair.
FIGURE_4 = (56.1, 83.4, 2.3, 1.4)
TABLE_1 = ((0.94, 0.98, 0.96, 1.72), (0.64, 0.96, 0.79, 1.35), (0.57, 0.72, 0.64, 1.00), (0.98, 0.43, 0.72, 1.04))
TABLE_4 = ((0.04, 0.02, 0.03, 0.015), (0.13, 0.04, 0.09, 0.05), (0.43, 0.00, 0.23, 0.15), (0.00, 0.13, 0.06, 0.03))
TABLE_5 = ((0.96, 1.00, 0.98, 1.66), (0.64, 0.89, 0.76, 0.79), (0.57, 0.72, 0.64, 0.64), (0.77, 0.21, 0.51, 0.51))
TABLE_13 = (0.892, 0.744, 0.486, 0.95)


def hikes(lab: Lab) -> Findings:
    field = _field("pybullet")
    flown, column = lab.fly([(who, HIKE) for who in field.values()]), _length_column(lab)
    scores = {
        name: {column: mean_of([length(run) for run in flown[who, HIKE]], lab.targets, paper)}
        for (name, who), paper in zip(field.items(), (*FIGURE_4, None), strict=True)
    }
    return Findings("Hikes in PyBullet (Figure 4)", scores, {column: lab.targets})


def splat(lab: Lab) -> Findings:
    return _pairs(lab, "Splat to splat (Table 1)", "splat", TABLE_1)


def half_time(lab: Lab) -> Findings:
    """The pass rule allows each of the two targets a minute, and here they share one."""
    return _pairs(lab, "Splat to splat in half the time (Table 5)", "splat", TABLE_5, TIME_LIMIT)


def transfer(lab: Lab) -> Findings:
    return _pairs(lab, "PyBullet to splat (Table 4)", "pybullet", TABLE_4)


def windows(lab: Lab) -> Findings:
    rows: dict[str, tuple[Contestant, dict[Course, float]]] = {
        "Full window": (Contestant("liquid"), {HIKE: 41.1, CORNER: 0.89}),
        "Half window": (Contestant("liquid", starts="half"), {HIKE: 5.1}),
        "Uniform": (Contestant("liquid", starts="uniform"), {HIKE: 49.1, CORNER: 0.71}),
    }
    return _over_seeds(lab, "Start windows (Tables 6 and 7)", rows)


def lstm_dt(lab: Lab) -> Findings:
    rows = {"Liquid": (Contestant("liquid"), {HIKE: 41.1}), "LSTM+δt": (Contestant("lstm-dt"), {HIKE: 6.0})}
    return _over_seeds(lab, "δt as an LSTM's input (Table 8)", rows)


def repeatability(lab: Lab) -> Findings:
    rows = {NAMES[model]: (Contestant(model), {CORNER: paper}) for model, paper in zip(NAMES, TABLE_13, strict=True)}
    return _over_seeds(lab, "Repeatability (Table 13)", rows)


def rates(lab: Lab) -> Findings:
    field, courses = _field("splat"), {f"{rate:g} Hz": Course("splat", "single", 50, rate) for rate in RATES}
    flown = lab.fly([(who, course) for who in field.values() for course in courses.values()])
    scores = {
        name: {column: success(flown[who, course], None) for column, course in courses.items()}
        for name, who in field.items()
    }
    return Findings("Success against frame rate, splat to splat", scores, dict.fromkeys(courses, 1))


def end_to_end(lab: Lab) -> Findings:
    """The paper's figures are its Table 1 and Figure 4. Intervals are over the trainings."""
    single, hike = Course("splat", "single", 100), Course("splat", "hike", 10)
    columns = {"Its scene": single, _length_column(lab): hike}
    columns |= {f"Unseen: {label}": single._replace(scene=scene) for scene, label in _labels(lab.unseen).items()}
    columns |= {f"{rate:g} Hz": single._replace(runs=50, rate=rate) for rate in RATES if rate != single.rate}
    rows = {
        NAMES[model]: (
            Contestant(model, "splat", end_to_end=True),
            dict.fromkeys(columns.values()) | {single: pairs[2], hike: hiked},
        )
        for model, pairs, hiked in zip(NAMES, TABLE_1, FIGURE_4, strict=False)
        if model != "liquid-9hz"
    }
    return _over_seeds(lab, "Trained end to end, with equal budgets", rows, columns)


PROTOCOLS: dict[str, Callable[[Lab], Findings]] = {
    protocol.__name__.replace("_", "-"): protocol
    for protocol in (splat, half_time, transfer, repeatability, hikes, lstm_dt, windows, rates, end_to_end)
}


def _field(camera: Camera) -> dict[str, Contestant]:
    return {name: Contestant(model, camera) for model, name in NAMES.items()} | {OURS: SHIPPED}


def _labels(scenes: Sequence[str]) -> dict[str, str]:
    short = {scene: Path(scene).name.partition(".")[0] for scene in scenes}
    return short if len(set(short.values())) == len(short) else {scene: scene for scene in scenes}


def _length_column(lab: Lab) -> str:
    return f"Length of {lab.targets}"


def _pairs(
    lab: Lab, title: str, trained_on: Camera, paper: Sequence[Sequence[float]], budget: float = math.inf
) -> Findings:
    field, scores = _field(trained_on), {}
    flown = lab.fly([(who, PAIR) for who in field.values()])
    for (name, who), (red, blue, both, mean) in zip(field.items(), (*paper, [None] * 4), strict=True):
        runs = flown[who, PAIR]
        scores[name] = {
            "Red": success(runs, red, "red", budget),
            "Blue": success(runs, blue, "blue", budget),
            "First target": success(runs, both, "", budget),
            "Length of 2": mean_of([length(run, budget) for run in runs], 2, mean),
        }
    return Findings(title, scores, {"Red": 1, "Blue": 1, "First target": 1, "Length of 2": 2})


def _over_seeds(
    lab: Lab,
    title: str,
    rows: Mapping[str, tuple[Contestant, Mapping[Course, float | None]]],
    columns: Mapping[str, Course] | None = None,
) -> Findings:
    """Each row is a contestant, with the paper's mean for each course. Intervals are over the trainings."""
    seeds, columns = range(lab.seeds), columns or {_length_column(lab): HIKE, "Corner": CORNER}
    flown = lab.fly([(who._replace(seed=s), course) for who, paper in rows.values() for course in paper for s in seeds])
    scores: dict[str, dict[str, Score]] = {name: {} for name in rows}
    by_seed: dict[str, dict[str, list[float]]] = {name: {} for name in rows}
    tops = {}
    for name, (who, paper) in rows.items():
        for column, course in columns.items():
            if course in paper:
                tops[column] = lab.targets if course.task == "hike" else 1
                means = [float(np.mean([length(run) for run in flown[who._replace(seed=s), course]])) for s in seeds]
                scores[name][column], by_seed[name][column] = mean_of(means, tops[column], paper[course]), means
    return Findings(title, scores, tops, by_seed)
