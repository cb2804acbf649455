"""The algorithms by name."""

from liqnav_adapt.learn.agent import Agent
from liqnav_adapt.learn.ddpg import DDPG
from liqnav_adapt.learn.ddpgx import DDPGX
from liqnav_adapt.learn.sac import SAC
from liqnav_adapt.learn.td3 import TD3

ALGORITHMS: dict[str, type[Agent]] = {"ddpgx": DDPGX, "ddpg": DDPG, "td3": TD3, "sac": SAC}
