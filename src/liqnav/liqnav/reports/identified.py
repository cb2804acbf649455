"""A picture of what a flight log tells: a row for each axis."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.signal import welch

from liqnav_adapt.logs.flight_log import FlightLog
from liqnav_adapt.sysid.axis_fit import AxisFit
from liqnav_adapt.sysid.findings import Finding
from liqnav_adapt.sysid.prediction import AHEAD, Prediction
from liqnav_adapt.sysid.response import Response

SHOWN, STEP = 0.8, 0.01  # s of the flight; a command
COLUMNS = {
    f"rate (°/s), predicted {1000 * AHEAD:.0f} ms ahead by the other half": "s",
    f"acceleration (°/s²) after a step of {STEP:.0%}": "ms",
    "acceleration for each unit of command (°/s²)": "Hz",
    "its phase (°)": "Hz",
    "spectra ((°/s)² per Hz)": "Hz",
}


def identified_figure(
    log: FlightLog,
    findings: Mapping[str, Finding],
    halves: Sequence[Mapping[str, Finding]],
    predictions: Mapping[str, Sequence[Prediction]],
) -> Figure:
    figure = Figure(figsize=(18, 8.5), layout="constrained")
    grid = figure.subplots(len(findings), len(COLUMNS), width_ratios=(1.5, 1, 1, 1, 1))
    for axis, ((name, finding), (flight, step, size, phase, spectra)) in enumerate(
        zip(findings.items(), grid, strict=True)
    ):
        flight.set_ylabel(name + ", not trusted" * (not finding.trusted), fontsize="large", weight="bold")
        if predictions[name]:
            _plot_prediction(flight, predictions[name][0])
        if finding.fit:
            _plot_step(step, finding.fit.response, "the whole log")
            for label, half in zip(("its first half", "its second"), halves, strict=False):
                if fit := half[name].fit:
                    _plot_step(step, fit.response, label)
            _plot_response(size, phase, finding.fit)
        _plot_spectra(spectra, log, axis)
    for (title, unit), column in zip(COLUMNS.items(), grid.T, strict=True):
        column[0].set_title(title, fontsize="medium")
        column[-1].set_xlabel(unit)
        for axes in column:
            if not axes.has_data():
                axes.text(0.5, 0.5, "the log does not tell", ha="center", transform=axes.transAxes, color="grey")
                axes.set(xticks=[], yticks=[])
        if labelled := [axes for axes in column if axes.get_legend_handles_labels()[1]]:
            labelled[0].legend(fontsize="small")
    return figure


def _plot_prediction(axes: Axes, prediction: Prediction) -> None:
    """Around a lively moment, and not the liveliest, which is often a crash."""
    changes = np.abs(prediction.measured - prediction.held)
    rows = np.abs(prediction.times - prediction.times[changes.argsort()[int(0.99 * len(changes))]]) < SHOWN / 2
    times = prediction.times[rows]
    axes.plot(times, prediction.measured[rows], "k", linewidth=1, label="flown")
    axes.plot(times, prediction.predicted[rows], linewidth=1, label="predicted")
    axes.plot(times, prediction.held[rows], ":", color="grey", linewidth=1, label="the rate, held")


def _plot_step(axes: Axes, response: Response, label: str) -> None:
    times = np.linspace(0, 4 * (response.lag + response.delay), 300)
    fading = (response.lead / response.lag - 1) * np.exp(-np.maximum(times - response.delay, 0) / response.lag)
    axes.plot(1000 * times, STEP * response.gain * (1 + fading) * (times >= response.delay), label=label, linewidth=1)


def _plot_response(size: Axes, phase: Axes, fit: AxisFit) -> None:
    smooth = np.geomspace(1, 50, 100)
    for hertz, values, style, label in (
        (fit.hertz, fit.measured, "k.", "flown"),
        (smooth, fit.response.at(smooth), "C0", "fitted"),
    ):
        size.loglog(hertz, 2 * np.pi * hertz * np.abs(values), style, label=label)
        phase.semilogx(hertz, np.angle(1j * values, deg=True), style)


def _plot_spectra(axes: Axes, log: FlightLog, axis: int) -> None:
    longest = max(log.stretches, key=lambda each: len(each.times))
    for label, values in (("gyro", longest.gyro[:, axis]), ("setpoint", longest.setpoints[:, axis])):
        if np.ptp(values) > 0:
            hertz, power = welch(values, 1 / log.interval, nperseg=min(len(values), round(1 / log.interval)))
            axes.loglog(hertz[1:], np.maximum(power[1:], 1e-6), label=label, linewidth=1)
