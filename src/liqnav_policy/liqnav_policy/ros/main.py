"""The executables."""

from liqnav_core.ros.process import run_node


def policy() -> int:
    return run_node("policy", "liqnav_policy.ros.policy_node:PolicyNode")


def guard() -> int:
    return run_node("guard", "liqnav_policy.ros.guard_node:GuardNode")


def vehicle() -> int:
    return run_node("vehicle", "liqnav_policy.ros.vehicle_node:VehicleNode")
