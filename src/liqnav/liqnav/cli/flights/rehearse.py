"""liqnav rehearse"""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from liqnav.cli.flags import given
from liqnav.cli.result import Result
from liqnav.jobs.workers import Workers
from liqnav.sitl import faults, rate_faults
from liqnav.sitl.outcome import Outcome
from liqnav_adapt.controller import SHIPPED_CONTROLLER, RateController
from liqnav_core.errors import InputError
from liqnav_core.files import atomic_output, check_writable
from liqnav_core.key import key_path, read_key
from liqnav_core.progress import progress_bar
from liqnav_core.ros.guard_presets import AIRFRAME_MARGIN
from liqnav_core.settings import override
from liqnav_policy.settings import guard_settings
from liqnav_sim.settings import SimSettings, sim_settings
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.interface import make_vehicle

FAILED_EXIT = 1


def run(arguments: Namespace) -> Result:
    if arguments.autopilot in (None, "none"):
        raise InputError("give --autopilot px4, ardupilot or betaflight, and --sitl PROGRAM")
    is_betaflight = arguments.autopilot == "betaflight"
    sim = override(sim_settings(airframe="racer" if is_betaflight else None), given(arguments, "sim"), "options")
    make_vehicle(sim)  # refuses a bad file before any worker starts
    known, fly = _rate_trials(arguments, sim) if is_betaflight else _flight_trials(arguments, sim)
    if not (names := [name for name in known if not arguments.only or any(map(name.count, arguments.only))]):
        raise InputError(f"--only matches none of: {'; '.join(known)}")
    logs = {name: _log_file(arguments.logs, name) for name in names} if arguments.logs else {}
    outcomes = {}
    with progress_bar("rehearsing", len(names), "fault") as bar:
        for index, outcome in Workers(arguments.workers).run(fly, names, fork=True):
            outcomes[names[index]] = outcome
            if logs:
                with atomic_output(logs[names[index]], keep=True) as partial:
                    partial.write_bytes(outcome.log)
            bar.update()
    rows = {name: outcomes[name] for name in names}
    failed, width = [name for name, row in rows.items() if not row.ok], max(map(len, names))
    lines = [f"{name:{width}}  {'ok' if row.ok else 'FAILED':6}  {row.text}" for name, row in rows.items()]
    lines.append(f"{len(names) - len(failed)} of {len(names)} were handled under {sim.autopilot}")
    trials = {name: {"ok": row.ok, "detail": row.text, **row.figures} for name, row in rows.items()}
    data = {"ok": not failed, "autopilot": sim.autopilot, "airframe": sim.airframe, "faults": trials}
    return Result(data, "\n".join(lines), FAILED_EXIT if failed else 0)


def _flight_trials(arguments: Namespace, sim: SimSettings) -> tuple[list[str], Callable[[str], Outcome]]:
    if arguments.controller or arguments.key:
        raise InputError("--controller and --key are for betaflight")
    limits = guard_settings(*filter(None, [arguments.guard]))
    if not arguments.guard:
        limits = override(
            limits, {"keep_clear": max(limits.keep_clear or 0, load_airframe(sim.airframe).radius + AIRFRAME_MARGIN)}
        )
    limits = override(limits, {"engaged": False, "simulated": False, "lockstep": False})
    return list(faults.TRIALS), faults.FlightRehearsal(sim, limits).fly


def _rate_trials(arguments: Namespace, sim: SimSettings) -> tuple[list[str], Callable[[str], Outcome]]:
    if arguments.guard or arguments.logs or sim.wind or sim.latency:
        raise InputError("--guard, --logs, --wind and --latency are for px4 and ardupilot")
    network = RateController.load(arguments.controller or SHIPPED_CONTROLLER).network()
    return list(rate_faults.TRIALS), rate_faults.RateRehearsal(sim, network, read_key(key_path(arguments.key))).fly


def _log_file(folder: Path, name: str) -> Path:
    words = "".join(letter if letter.isalnum() else " " for letter in name.lower()).split()
    check_writable(path := folder / f"{'_'.join(words)}.tlog", keep=True)
    return path
