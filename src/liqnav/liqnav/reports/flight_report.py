"""The folder that `liqnav fly` leaves: a video, a top-down plot, the time series and a summary."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from liqnav.flight import FlightLog
from liqnav.reports.folder import check_folder, write_folder
from liqnav.reports.plot import write_plot
from liqnav.reports.video import DEFAULT_SIZE, check_video_size, write_video
from liqnav_core.geometry import Command
from liqnav_core.observation import IMAGE
from liqnav_sim.world import World

SUMMARY_VERSION = 1
FILES = {"video": "flight.mp4", "plot": "top_down.png", "series": "flight.csv", "summary": "summary.json"}
UNDESCRIBED = {"threads", "targets", "seconds", "lockstep", "needs", "port", "key", "baud", "loss"}


def check_report_folder(folder: Path, video_size: tuple[int, int] = DEFAULT_SIZE) -> None:
    check_video_size(video_size)
    check_folder(folder, FILES.values())


def described(world: World) -> dict[str, Any]:
    """The settings behind a result."""
    settings = world.settings.model_dump(mode="json", exclude=UNDESCRIBED)
    limit = world.settings.seconds or None
    return settings | {"task": world.episodes.name, "time_limit": limit, "scale_guess": world.scene.scale_guess}


def write_report(
    folder: Path | str,
    world: World,
    log: FlightLog,
    video_size: tuple[int, int] = DEFAULT_SIZE,
    picture: str = IMAGE,
    **details: Any,
) -> dict[str, Any]:
    """Writes what `liqnav fly` does, and returns the summary. An earlier report is moved aside.

    Args:
        world: As the flight left it.
        video_size: Its width and height. The chase view and the camera's view each get half.
        picture: Which of the rig's pictures the video shows, such as `depth`.
        details: Further entries for the summary.
    """
    folder, episode = Path(folder).expanduser(), log.episode
    check_report_folder(folder, video_size)
    summary = {
        "version": SUMMARY_VERSION,
        **described(world),
        "seed": world.seed,
        "run": world.run,
        **details,
        "state": episode.state.value,
        "outcome": episode.outcome,
        "targets": episode.length if episode.waypoints else 0,
        "passed": episode.passed,
        "failed": int(episode.failed),
        "seconds": float(log.times[-1]),
        "metres": float(np.linalg.norm(np.diff(log.positions, axis=0), axis=1).sum()),
        "metrics": episode.metrics,
        "checkpoints": [
            {
                "colour": item.colour,
                "position": item.position.tolist(),
                "outcome": item.outcome,
                "seconds": min(item.ended_at, float(log.times[-1])) - item.shown_at,
            }
            for item in episode.waypoints
        ],
        "files": {kind: str((folder / name).absolute()) for kind, name in FILES.items()},
    }
    contents = {
        "plot": partial(write_plot, world=world, log=log),
        "video": partial(write_video, world=world, log=log, size=video_size, picture=picture),
        "series": partial(_write_series, world=world, log=log),
    }
    write_folder(folder, {**{FILES[kind]: write for kind, write in contents.items()}, FILES["summary"]: summary})
    return summary


def _write_series(path: Path, world: World, log: FlightLog) -> None:
    """Its angles are in degrees, so that `liqnav render --poses` can read it."""
    passes = [item.ended_at for item in log.episode.waypoints if item.outcome == "passed"]
    columns = {
        "time": log.times,
        "x,y,z": log.positions,
        "roll,pitch,yaw": Rotation.from_quat(log.quaternions).as_euler("xyz", degrees=True),
        "qx,qy,qz,qw": log.quaternions,
        "vx,vy,vz": log.velocities,
        "wx,wy,wz": log.rates,
        ",".join(f"cmd_{name}" for name in Command._fields): log.commands,
        "odom_x,odom_y,odom_z": log.estimates[:, :3],
        "odom_yaw": np.degrees(log.estimates[:, 3]),
        "clearance": world.scene.solids.clearance(log.positions),
        "passed": np.searchsorted(passes, log.times + 1e-6),
    }
    np.savetxt(path, np.column_stack(list(columns.values())), "%.9g", ",", header=",".join(columns), comments="")
