"""Anchored reinforcement learning on any Gymnasium environment whose rewards lie in [0, 1]."""

from liqnav_adapt.learn.agent import Agent
from liqnav_adapt.learn.checkpoint import load, save
from liqnav_adapt.learn.hyperparameters import Hyperparameters
from liqnav_adapt.learn.perceptron import DivergenceError
from liqnav_adapt.learn.training import evaluate, fine_tune, train

__all__ = ["Agent", "DivergenceError", "Hyperparameters", "evaluate", "fine_tune", "load", "save", "train"]
