"""What each part of adaptation buys, on a vehicle with every effect that a gap can hold."""

from liqnav.experiments.study import Findings, Study, having, scaled
from liqnav.jobs.cache import Record
from liqnav.reports.rate_plots import progress_figure
from liqnav.reports.tables import markdown_table, rate_cells, spread
from liqnav.training.rates.adaptation import Step, adapt_in_simulation
from liqnav.training.rates.comparison import FLIGHTS, TEST_SEED, tuned_pid
from liqnav_adapt.controller import RateController
from liqnav_adapt.flight import Controller
from liqnav_adapt.measures import mean_reward, measure
from liqnav_adapt.pid import Pid
from liqnav_adapt.plant import RatePlant
from liqnav_adapt.settings import adapt_settings
from liqnav_adapt.tuning import GENERATIONS
from liqnav_core.gap import Gap
from liqnav_core.settings import override
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.bullet_plant import BulletPlant
from liqnav_sim.vehicle.gap import ROUGH_GAP, load_gap

CRITIC = {"updates": 1000, "anchor_weight": 0.3}
METHODS: dict[str, Record] = {
    "safe": {},
    "with no gate": {"gate": False},
    "with no trim": {"trim": False},
    "with an anchor": {"anchor_weight": 0.3},
    "with an anchored critic": CRITIC,
    "that critic, with no refinement": CRITIC | {"refinements": 0},
    "paper": adapt_settings("paper").model_dump(),
}
FIRST, ORIGINAL, FITTED, TUNED = "the firmware's PID", "original", "PID tuned on the fit", "PID tuned on the target"
WORSE = 1.1  # a step that raises an MAE by this much put a worse controller in the air


def scores(controller: Controller, gap: Gap, effort: float) -> Record:
    airframe, flights = load_airframe("racer"), scaled(FLIGHTS, effort)
    target = measure(BulletPlant(airframe, gap), controller, flights, TEST_SEED)
    return target._asdict() | {"source_reward": mean_reward(RatePlant(airframe), controller, flights, TEST_SEED)}


def adapted(values: Record, gap: Gap, seed: int, effort: float) -> list[Step]:
    settings = override(adapt_settings(), values)
    settings = override(settings, {"steps": scaled(settings.steps, effort)})
    return list(adapt_in_simulation(RateController.load(), gap, settings, seed, scaled(FLIGHTS, effort)))


def tuned(gap: Gap, effort: float) -> Pid:
    return tuned_pid(load_airframe("racer"), gap, scaled(GENERATIONS, effort))


def baseline(method: str, seed: int, effort: float) -> Record:
    original, gap = RateController.load(), load_gap(ROUGH_GAP)
    if method in (FIRST, ORIGINAL):
        return scores(original if method == ORIGINAL else Pid.fallback(original.airframe), gap, effort)
    fit = adapted({"refinements": 0}, gap, seed, effort)[-1].fit if method == FITTED else None
    return scores(tuned(fit.gap if fit else gap, effort), gap, effort)


def adaptation(method: str, values: Record, seed: int, effort: float) -> Record:
    steps = adapted(values, gap := load_gap(ROUGH_GAP), seed, effort)
    return scores(steps[-1].flying, gap, effort) | {"steps": [step.record() for step in steps]}


def _setbacks(before: Record, steps: list[Record]) -> int:
    pairs = zip([before, *steps], steps, strict=False)
    return sum(any(new[key] > WORSE * old[key] for key in ("mae", "mae_aggressive")) for old, new in pairs)


def run(study: Study) -> Findings:
    once = [{"method": name, "seed": 0} for name in (FIRST, ORIGINAL, TUNED)]
    first, original, pid, *fitted = study.run(baseline, once + [{"method": FITTED, "seed": n} for n in study.seeds])
    kinds = [{"method": name, "values": values} for name, values in METHODS.items()]
    runs = study.run(adaptation, [kind | {"seed": seed} for kind in kinds for seed in study.seeds])
    runs, rows, curves = [first, original, *runs, *fitted, pid], [], {}
    for name in (FIRST, ORIGINAL, *METHODS, FITTED, TUNED):
        own = having(runs, method=name)
        row = {"Method": name} | rate_cells(*own) | {"Source reward": spread((run["source_reward"] for run in own), 3)}
        row["Worse / flown"] = ""
        if name in METHODS:
            before, steps = first if METHODS[name].get("gate", True) else original, [run["steps"] for run in own]
            flown, curves[name] = sum(step["accepted"] for run in steps for step in run), (before, steps)
            row["Worse / flown"] = f"{sum(_setbacks(before, run) for run in steps)} / {flown}"
        rows.append(row)
    return Findings(runs, markdown_table(rows), progress_figure(pid, curves))
