"""The paper's own case: a stable controller that jitters, tuned under gentle sticks with no model."""

from liqnav.experiments.adaptation import adapted, scores, tuned
from liqnav.experiments.study import Findings, Study, having
from liqnav.jobs.cache import Record
from liqnav.reports.rate_plots import progress_figure
from liqnav.reports.tables import markdown_table, rate_cells
from liqnav_adapt.controller import RateController
from liqnav_adapt.settings import adapt_settings
from liqnav_core.gap import Gap

# Near the source in how it turns, but with a noisier gyro, which the controller passes on to its motors.
GAP = Gap(
    delay=0.002,
    inertia_scale=(1.1, 1.1, 1.1),
    braking=1.3,
    motor_gains=(1, 0.98, 1.02, 1),
    battery_sag=0.1,
    damping=(1, 1, 1),
    turbulence_deg=(100, 80, 30),
    gyro_noise_deg=(2, 2, 2),
    rotor_vibration_deg=2,
)
METHODS = ("paper", "naive")


def untuned(method: str, effort: float) -> Record:
    return scores(RateController.load() if method == "original" else tuned(GAP, effort), GAP, effort)


def tuning(method: str, seed: int, effort: float) -> Record:
    steps = adapted(adapt_settings(method).model_dump(), GAP, seed, effort)
    return scores(steps[-1].flying, GAP, effort) | {"steps": [step.record() for step in steps]}


def run(study: Study) -> Findings:
    original, pid = study.run(untuned, [{"method": "original"}, {"method": "tuned PID"}])
    runs = study.run(tuning, [{"method": name, "seed": seed} for name in METHODS for seed in study.seeds])
    runs = [original, *runs, pid]
    rows = [{"Method": name} | rate_cells(*having(runs, method=name)) for name in ("original", *METHODS, "tuned PID")]
    curves = {name: (original, [run["steps"] for run in having(runs, method=name)]) for name in METHODS}
    return Findings(runs, markdown_table(rows), progress_figure(pid, curves))
