"""liqnav identify"""

import math
from argparse import Namespace
from pathlib import Path
from typing import Any

import yaml
from threadpoolctl import threadpool_limits

from liqnav.cli.result import Result
from liqnav.reports.folder import Content, check_folder, write_folder
from liqnav.reports.identified import identified_figure
from liqnav.reports.tables import markdown_table
from liqnav_adapt.logs.flight_log import FlightLog, read_log
from liqnav_adapt.sysid.airframe_fit import Estimate, airframe_from
from liqnav_adapt.sysid.findings import Finding, examine, with_true_yaw
from liqnav_adapt.sysid.prediction import Prediction, predict
from liqnav_adapt.sysid.response import AXES
from liqnav_core.errors import InputError
from liqnav_core.progress import progress_bar

FIGURES = ("gain", "lag", "delay", "lead")
PLOT = Path("out/identify.png")


def run(arguments: Namespace) -> Result:
    out = arguments.out
    if out and out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{out}: an airframe's name must end in .yaml")
    if not out and (arguments.mass or arguments.size):
        raise InputError("--mass and --size are for the airframe that -o writes")
    plot = out.with_suffix(".png") if out else PLOT
    check_folder(plot.parent, [each.name for each in (out, plot) if each])
    log = _chosen(arguments)
    parts = [log, *(half for half in log.halves() if half.stretches)]
    with threadpool_limits(1), progress_bar("fitting", len(parts), "part") as bar:
        findings, *halves = [(examine(part), bar.update())[0] for part in parts]
    predictions = {axis: _predictions(axis, parts[1:], halves) for axis in AXES}
    figure = identified_figure(log, findings, halves, predictions)
    contents, notes, problem = dict[str, Content](), list(log.notes), None
    if out:
        try:
            estimate = airframe_from(log, findings, out.stem, arguments.mass, arguments.size)
            contents[out.name], notes = _airframe_text(estimate), notes + estimate.guesses
        except InputError as error:
            problem = str(error)
    write_folder(plot.parent, contents | {plot.name: figure})
    axes = {axis: _axis(findings[axis], [half[axis] for half in halves], predictions[axis]) for axis in AXES}
    data = {"kind": log.kind, "frames": log.frames, "flights": log.flights, "seconds": log.seconds, "axes": axes}
    data |= {"motor_signs": dict(zip(AXES, log.signs.astype(int).tolist(), strict=True)), "notes": notes}
    data |= {"plot": str(plot.absolute()), "airframe": str(out.absolute()) if contents else None, "problem": problem}
    lines = [
        f"{log.kind}: {log.frames:,} frames, {log.seconds:.0f} s",
        markdown_table([_row(*each) for each in axes.items()]),
    ]
    lines += [f"{axis} is not trusted: {each.problem}" for axis, each in findings.items() if each.problem] + notes
    lines += [*filter(None, [problem]), f"wrote {f'{out} and ' * bool(contents)}{plot}"]
    return Result(data, "\n".join(lines), int(bool(problem)))


def _chosen(arguments: Namespace) -> FlightLog:
    whole = read_log(arguments.log, arguments.flight)
    if not (log := whole.between(*arguments.between or (0, math.inf))).stretches:
        raise InputError(f"--between: the log has too little there; it ends at {whole.stretches[-1].times[-1]:.1f} s")
    return with_true_yaw(log)


def _predictions(axis: str, parts: list[FlightLog], halves: list[dict[str, Finding]]) -> list[Prediction]:
    pairs = zip(halves, parts, parts[::-1], strict=True) if len(parts) == 2 else ()
    found = (predict(fit.response, AXES.index(axis), *logs) for half, *logs in pairs if (fit := half[axis].fit))
    return list(filter(None, found))


def _figures(finding: Finding) -> dict[str, Any]:
    return {name: finding.fit and getattr(finding.fit.response, name) for name in FIGURES} | {
        "trusted": finding.trusted
    }


def _axis(finding: Finding, halves: list[Finding], predictions: list[Prediction]) -> dict[str, Any]:
    fit = finding.fit
    return _figures(finding) | {
        "problem": finding.problem or None,
        "throttle": fit and fit.response.throttle,
        "gain_doubt": fit and 2 * fit.doubt[0],
        "delay_doubt": fit and 2 * fit.doubt[1],
        "halves": list(map(_figures, halves)),
        "prediction_errors": [each.error_share for each in predictions],
    }


def _row(axis: str, found: dict[str, Any]) -> dict[str, str]:
    def cell(text: str, **more: float) -> str:
        return text.format(**found, **more) if found["gain"] else ""

    lag, delay, lead = (1000 * (found[name] or 0) for name in FIGURES[1:])
    return {
        "Axis": axis,
        "Gain (°/s²)": cell("{gain:,.0f} ± {gain_doubt:.0%}"),
        "Lag + delay (ms)": cell("{a:.1f} + {b:.1f} ± {delay_doubt:.0%}", a=lag, b=delay),
        "Lead (ms)": cell("{a:.0f}", a=lead),
        "Error 50 ms ahead": ", ".join(f"{each:.2f}" for each in found["prediction_errors"]),
        "Trusted": "yes" if found["trusted"] else "no",
    }


def _airframe_text(estimate: Estimate) -> str:
    values = estimate.airframe.model_dump(mode="json")
    comments = ["From a flight log, by `liqnav identify`.", *estimate.guesses]
    body = yaml.safe_dump(values, default_flow_style=None, sort_keys=False, allow_unicode=True)
    return "".join(f"# {line[0].upper()}{line[1:]}\n" for line in comments) + body.rstrip()
