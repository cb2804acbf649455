"""Writes a torch module as a policy file."""

import inspect
import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch

from liqnav_core.camera import Camera
from liqnav_core.errors import InputError
from liqnav_core.files import atomic_output
from liqnav_core.observation import ARRIVED, LOST, is_picture
from liqnav_core.settings import validate
from liqnav_policy.interface import Declared
from liqnav_policy.policy_file import FORMAT_VERSION, Policy
from liqnav_policy.signature import COMMAND, INPUTS, NEXT_STATE, OUTPUTS, STATE, blank_inputs, check_names

OPSET = 17  # old enough for the ONNX Runtime and TensorRT of JetPack 6


def export_policy(
    module: torch.nn.Module,
    path: Path | str,
    *,
    camera: Camera | None = None,
    state_size: int = 0,
    limits: Mapping[str, float] | None = None,
    places: Sequence[str] = (),
    needs_colour: bool = False,
    metadata: Mapping[str, str] | None = None,
) -> Path:
    """Writes a policy file, and checks that it opens. An earlier file there is moved aside.

    Args:
        module: Its `forward` names its inputs among `image`, `depth`, `goal`, `place`, `velocity`, `imu`, `dt` and
            `state`. It returns the command; or a tuple of that, the next state if it has one, and optionally
            `arrived` and `lost`. Tracing records one path, so it must not branch on its inputs' values.
        camera: What `image` and `depth` were trained with. Any other camera is resampled to this.
        state_size: The width of `state`.
        limits: Any of `max_horizontal_speed`, `max_vertical_speed` and `max_yaw_rate` that it was trained for.
        places: The names that `place` counts.
        needs_colour: Whether a simulated grey camera should be refused.
        metadata: Further text to keep in the file.
    """
    path, who = Path(path).expanduser(), type(module).__name__
    stated = {"camera": camera, "limits": limits or {}, "places": places, "needs_colour": needs_colour}
    declared = validate(Declared, stated, who)
    parameters = inspect.signature(module.forward).parameters.values()
    names = [each.name for each in parameters if each.name in INPUTS or each.default is each.empty]
    outputs = [COMMAND, *[NEXT_STATE] * (STATE in names), ARRIVED, LOST]
    try:
        check_names(names, outputs)
        if any(map(is_picture, names)) and not declared.camera:
            raise InputError("it takes a picture, so give its camera, such as Camera.from_fov(128, 72, 90)")
        if (STATE in names) != (state_size > 0):
            raise InputError("give state_size if it takes a state, and only then")
    except InputError as error:
        raise InputError(f"{who}: {error}") from error
    sizes = {"S": state_size} | ({"H": declared.camera.height, "W": declared.camera.width} if declared.camera else {})
    texts = {key: json.dumps(value) for key, value in declared.model_dump(exclude_defaults=True).items()}
    with atomic_output(path, keep=True) as partial:
        model = _traced(module, blank_inputs(tuple(names), sizes), outputs, partial)
        onnx.helper.set_model_props(model, {"format_version": str(FORMAT_VERSION), **texts, **(metadata or {})})
        partial.write_bytes(model.SerializeToString())
        try:
            Policy(partial)
        except InputError as error:
            raise InputError(str(error).replace(str(partial), who)) from error
    return path


def _traced(module: torch.nn.Module, example: dict[str, Any], outputs: list[str], scratch: Path) -> onnx.ModelProto:
    device, was_training = next(module.parameters(), torch.empty(0)).device, module.training
    tensors = {name: torch.as_tensor(value, device=device)[None] for name, value in example.items()}
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            answer = module.eval()(**tensors)
            shapes = [tuple(part.shape) for part in (answer if isinstance(answer, tuple | list) else [answer])]
            # The tracing exporter, because the newer one starts at opset 18 and records source paths in the file.
            torch.onnx.export(
                module, (), scratch, kwargs=tensors, input_names=list(tensors), output_names=outputs[: len(shapes)],
                opset_version=OPSET, dynamo=False,
            )  # fmt: skip
    finally:
        module.train(was_training)
    model = onnx.load_from_string(scratch.read_bytes())
    for output, shape in zip(model.graph.output, shapes, strict=True):
        if output.name in OUTPUTS:  # TensorRT wants every size stated
            output.type.CopyFrom(onnx.helper.make_tensor_type_proto(output.type.tensor_type.elem_type, shape))
    return model
