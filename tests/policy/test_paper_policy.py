import json

import onnx
import pytest

from liqnav.evaluation.runs import evaluate
from liqnav_policy.python_policy import load_policy
from liqnav_sim.settings import sim_settings
from liqnav_sim.world import World


@pytest.fixture(scope="module")
def policy():
    return load_policy("paper")


def test_it_is_the_papers_cnn_and_cfc(policy):
    model = onnx.load(policy.name)
    shapes = {item.name: tuple(item.dims) for item in model.graph.initializer}
    filters = [shapes[node.input[1]] for node in model.graph.node if node.op_type == "Conv"]
    assert filters == [(24, 3, 5, 5), (36, 24, 5, 5), (48, 36, 5, 5), (64, 48, 3, 3), (16, 64, 3, 3)]
    assert policy.initial_state().shape == (1, 34)
    assert json.loads({item.key: item.value for item in model.metadata_props}["recipe"])["name"] == "liquid"


def test_it_chains_targets_in_a_real_scan(policy, flat):
    score = evaluate(World(sim_settings(task="pair", threads=1), flat), policy, 2)
    assert (score["passed"], score["failed"]) == (4, 0)
