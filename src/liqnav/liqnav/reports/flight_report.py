"""The folder that `liqnav fly` leaves: a video, a top-down plot and a summary."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from liqnav.flight import FlightLog
from liqnav.reports.folder import check_folder, write_folder
from liqnav.reports.plot import write_plot
from liqnav.reports.video import write_video
from liqnav_sim.world import World

SUMMARY_VERSION = 1
FILES = {"video": "flight.mp4", "plot": "top_down.png", "summary": "summary.json"}


def check_report_folder(folder: Path) -> None:
    check_folder(folder, FILES.values())


def write_report(folder: Path, world: World, log: FlightLog, details: dict[str, Any]) -> dict[str, Any]:
    """Returns the summary. An earlier report is replaced only once all three files are ready."""
    summary = {
        "version": SUMMARY_VERSION,
        **details,
        "state": log.state.value,
        "targets": log.length,
        "passed": log.passed,
        "failed": sum(item.outcome.failed for item in log.checkpoints),
        "seconds": float(log.times[-1]),
        "metres": float(np.linalg.norm(np.diff(log.positions, axis=0), axis=1).sum()),
        "checkpoints": [
            {
                "colour": item.target.colour.value,
                "position": item.target.position.tolist(),
                "outcome": item.outcome.value,
                "seconds": item.ended_at - item.shown_at,
            }
            for item in log.checkpoints
        ],
        "files": {kind: str((folder / name).absolute()) for kind, name in FILES.items()},
    }
    video, plot = partial(write_video, world=world, log=log), partial(write_plot, scene=world.scene, log=log)
    write_folder(folder, {FILES["plot"]: plot, FILES["video"]: video, FILES["summary"]: summary})
    return summary
