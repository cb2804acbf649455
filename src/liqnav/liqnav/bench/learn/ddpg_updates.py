"""Our DDPG against Stable-Baselines3's, with the same networks and batch, on one thread each."""

import functools
from collections.abc import Iterator

import stable_baselines3
import torch
from stable_baselines3.common.logger import Logger

from liqnav.bench.figure import Figure, timed_in_turns
from liqnav.bench.subject import Subject
from liqnav_adapt.environment import RateEnv
from liqnav_adapt.learn import Hyperparameters, train
from liqnav_adapt.plant import RatePlant
from liqnav_sim.vehicle.airframe import load_airframe

UPDATES = 200
TRANSITIONS = 1000
# The actor's layers, the critic's, and the batch.
DESIGNS = {
    "ddpg": ("our rate controller's networks", (32, 32), (64, 64), 128),
    "ddpg_paper": ("the paper's networks", (32, 32), (400, 300), 200),
}


def ddpg_updates(subject: Subject) -> Iterator[Figure]:
    torch.set_num_threads(1)
    environment = RateEnv(RatePlant(load_airframe("racer")))
    for key, (label, actor, critic, batch) in DESIGNS.items():
        settings = Hyperparameters(algorithm="ddpg", actor_layers=actor, critic_layers=critic, batch=batch)
        ours = train(environment, TRANSITIONS, settings)
        theirs = stable_baselines3.DDPG(
            "MlpPolicy",
            environment,
            buffer_size=TRANSITIONS,
            learning_starts=TRANSITIONS,
            policy_kwargs={"net_arch": {"pi": list(actor), "qf": list(critic)}},
            seed=0,
            device="cpu",
        )
        theirs.set_logger(Logger(None, []))
        theirs.learn(TRANSITIONS)
        works = {
            "ours": functools.partial(ours.update, UPDATES),
            "theirs": functools.partial(theirs.train, UPDATES, batch),
        }
        times = timed_in_turns(subject.rounds, works, UPDATES)
        yield Figure(
            key, f"DDPG, {label}", 1e3 / times["ours"], "updates/s", 1e3 / times["theirs"], "Stable-Baselines3"
        )
