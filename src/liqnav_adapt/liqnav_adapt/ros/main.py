"""The executable."""

from liqnav_core.ros.process import run_node


def adapter() -> int:
    return run_node("adapter", "liqnav_adapt.ros.adapter_node:AdapterNode")
