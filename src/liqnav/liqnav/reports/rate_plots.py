"""Pictures of rate controllers: what each flew, and how adaptation went."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from liqnav.training.rates.comparison import Measurement
from liqnav_adapt.flight import Flight
from liqnav_adapt.measures import WINDOW, spectrum
from liqnav_core.gap import RATE_LOOP_HZ

MEASURES = {
    "mae": "MAE, gentle (°/s)",
    "mae_aggressive": "MAE, aggressive (°/s)",
    "smoothness": "Sm",
    "power": "power (W)",
}


def flights_figure(measurements: Mapping[str, Measurement]) -> Figure:
    """A row for each controller. It shows the flight whose roll stick moves most, which is the same for all."""
    figure = Figure(figsize=(14, 0.6 + 2.1 * len(measurements)), layout="constrained")
    grid = figure.subplots(len(measurements), 4, sharex="col", squeeze=False)
    seconds = np.arange(WINDOW) / RATE_LOOP_HZ
    for (name, measured), (gentle, aggressive, motors, bands) in zip(measurements.items(), grid, strict=True):
        shown = _plot_roll(gentle, measured.gentle)
        _plot_roll(aggressive, measured.aggressive)
        gentle.set_ylabel(name, fontsize="large", weight="bold")
        motors.plot(seconds, measured.gentle.motor_commands[:WINDOW, shown], linewidth=0.6)
        motors.set_ylim(-0.03, 1.03)
        hertz = np.fft.rfftfreq(WINDOW, 1 / RATE_LOOP_HZ)
        bands.semilogy(hertz[1:], spectrum(measured.gentle.motor_commands)[1:], linewidth=0.8)
        bands.set_ylim(1e-5, 1)
    titles = "roll rate, gentle (°/s)", "roll rate, aggressive (°/s)", "motor commands, gentle", "their spectrum"
    for top, bottom, title, unit in zip(grid[0], grid[-1], titles, ("s", "s", "s", "Hz"), strict=True):
        top.set_title(title)
        bottom.set_xlabel(unit)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def _plot_roll(axes: Axes, flight: Flight) -> int:
    shown = int(flight.setpoints[:WINDOW, :, 0].std(axis=0).argmax())
    seconds = np.arange(WINDOW) / RATE_LOOP_HZ
    axes.plot(seconds, flight.rates[:WINDOW, shown, 0], linewidth=1, label="vehicle")
    axes.plot(seconds, flight.setpoints[:WINDOW, shown, 0], "k--", linewidth=1, label="stick")
    return shown


Runs = Sequence[Sequence[Mapping[str, Any]]]  # one list of steps for each seed


def progress_figure(pid: Mapping[str, float], methods: Mapping[str, tuple[Mapping[str, float], Runs]]) -> Figure:
    """The flying controller after each step. A method has the measures of what flew first, and its runs."""
    figure = Figure(figsize=(14, 4), layout="constrained")
    for (key, title), axes in zip(MEASURES.items(), figure.subplots(1, len(MEASURES)), strict=True):
        for index, (name, (before, runs)) in enumerate(methods.items()):
            values = np.array([[before[key], *(step[key] for step in steps)] for steps in runs])
            axes.semilogy(values.T, color=f"C{index}", linewidth=1)[0].set_label(name)
            run, step = np.nonzero([[not step["accepted"] for step in steps] for steps in runs])
            axes.plot(step + 1, values[run, step + 1], "x", color=f"C{index}", markersize=5)
        axes.axhline(pid[key], color="black", linestyle=":", label="tuned PID")
        axes.plot([], [], "kx", markersize=5, label="candidate rejected")
        axes.set(title=title, xlabel="adaptation step")
        axes.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    return figure
