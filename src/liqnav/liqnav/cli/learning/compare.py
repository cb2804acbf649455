"""liqnav compare"""

from argparse import Namespace

from liqnav.cli.extras import TRAINING_PACKAGES, require
from liqnav.cli.result import Result
from liqnav.jobs.workers import Workers
from liqnav.jobs.worlds import shared_world
from liqnav.reports.folder import check_folder, write_folder
from liqnav_sim.settings import sim_settings

SUMMARY_VERSION = 1
SETTINGS = ("scene", "seeds", "effort", "flights", "targets", "unseen")
NOTE = (
    "Except in end-to-end, the heads share one frozen encoder for each camera. Brackets hold 95% intervals. "
    "The paper's hikes have 100 targets."
)


def run(arguments: Namespace) -> Result:
    require("the comparisons need", "train", TRAINING_PACKAGES)
    out, settings = arguments.out, {key: getattr(arguments, key) for key in SETTINGS}
    check_folder(out, ["flights/run.json"])
    for scene in [*arguments.unseen * (arguments.name in ("end-to-end", "all")), arguments.scene]:
        shared_world(sim_settings(scene=scene, threads=1))  # a bad scene should fail at once
    from liqnav.experiments.comparisons.findings import plot, table
    from liqnav.experiments.comparisons.lab import Lab
    from liqnav.experiments.comparisons.protocols import PROTOCOLS

    lab, summaries, texts = Lab(out, Workers(arguments.workers, arguments.ray), **settings), {}, []
    note = f"{NOTE} Settings: " + ", ".join(f"{key} {value}" for key, value in settings.items())
    for name in PROTOCOLS if arguments.name == "all" else [arguments.name]:
        findings = PROTOCOLS[name](lab)
        scores = {row: {key: score._asdict() for key, score in cells.items()} for row, cells in findings.scores.items()}
        summaries[name] = {"version": SUMMARY_VERSION, **settings, "scores": scores, "by_seed": findings.by_seed}
        texts.append(f"{findings.title}\n\n{table(findings)}")
        page = f"{texts[-1]}\n\n{note}."
        write_folder(out / name, {"table.md": page, "plot.png": plot(findings), "summary.json": summaries[name]})
    return Result(summaries, "\n\n".join([*texts, f"{note}.\nEach table and its plot are in {out}"]))
