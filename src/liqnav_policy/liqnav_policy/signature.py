"""The inputs and outputs that a policy file may have."""

from typing import Any, NamedTuple

import numpy as np

from liqnav_core.camera import Camera
from liqnav_core.errors import InputError
from liqnav_core.observation import ARRIVED, DEPTH, DT, GOAL, IMAGE, IMU, LOST, PLACE, VELOCITY

STATE, COMMAND, NEXT_STATE = "state", "command", "next_state"


class Port(NamedTuple):
    dtype: str
    shape: tuple[int | str, ...]  # after the first axis, which is 1

    @property
    def onnx_type(self) -> str:
        return f"tensor({self.dtype.replace('float32', 'float')})"


INPUTS = {
    IMAGE: Port("uint8", ("H", "W", 3)),
    DEPTH: Port("float32", ("H", "W")),
    GOAL: Port("float32", (3,)),
    PLACE: Port("int64", ()),
    VELOCITY: Port("float32", (3,)),
    IMU: Port("float32", (6,)),
    DT: Port("float32", (1,)),
    STATE: Port("float32", ("S",)),
}
OUTPUTS = {
    COMMAND: Port("float32", (4,)),
    NEXT_STATE: Port("float32", ("S",)),
    ARRIVED: Port("float32", (1,)),
    LOST: Port("float32", (1,)),
}


def check_names(inputs: list[str], outputs: list[str]) -> None:
    if unknown := [name for name in inputs if name not in INPUTS]:
        raise InputError(f"its input {unknown[0]!r} is not one of {', '.join(INPUTS)}")
    if COMMAND not in outputs:
        raise InputError(f"it has no output named {COMMAND}, only {', '.join(outputs)}")
    if (STATE in inputs) != (NEXT_STATE in outputs):
        raise InputError(f"it must have both the input {STATE} and the output {NEXT_STATE}, or neither")


def check_ports(ports: list[Any], camera: Camera | None) -> dict[str, int]:
    """Of ONNX Runtime's descriptions. An axis that the export left dynamic fits any size. Returns H, W and S."""
    sizes = {"H": camera.height, "W": camera.width} if camera else {}
    for found in ports:
        if not (port := (INPUTS | OUTPUTS).get(found.name)):
            continue
        axes = list(zip((1, *port.shape), found.shape, strict=False))
        fixed = [(sizes.setdefault(a, n) if isinstance(a, str) else a, n) for a, n in axes if isinstance(n, int)]
        rank_fits = len(found.shape) == 1 + len(port.shape) or (not found.shape and found.name in OUTPUTS)
        if found.type != port.onnx_type or not rank_fits or any(wanted != size for wanted, size in fixed):
            shape = ", ".join(str(sizes.get(str(axis), axis)) for axis in (1, *port.shape))
            raise InputError(f"{found.name} is {found.type} {found.shape}, and must be {port.onnx_type} [{shape}]")
    if "S" not in sizes and any(found.name == STATE for found in ports):
        raise InputError(f"{STATE} must have a fixed size, as in [1, 34]")
    return sizes


def blank_inputs(names: tuple[str, ...], sizes: dict[str, int]) -> dict[str, Any]:
    """One of each, without the first axis."""
    shapes = {name: [sizes[a] if isinstance(a, str) else a for a in INPUTS[name].shape] for name in names}
    return {name: np.ones(shape, INPUTS[name].dtype) * (name == DEPTH) for name, shape in shapes.items()}
