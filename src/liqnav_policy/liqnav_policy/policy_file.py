"""The policy file: one ONNX graph that takes one step per call. docs/policies.md gives the format."""

import hashlib
import json
import logging
import os
import re
from pathlib import Path
from typing import Any

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # from its import on, ONNX Runtime would report to its maker

import numpy as np
import onnxruntime

from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_core.observation import DT, IMAGE, Observation, is_picture
from liqnav_core.settings import validate
from liqnav_policy.interface import Action, BasePolicy, Declared
from liqnav_policy.settings import Provider
from liqnav_policy.signature import INPUTS, OUTPUTS, STATE, blank_inputs, check_names, check_ports

SHIPPED_POLICY = Path(__file__).parent / "models" / "liquid.onnx"
FORMAT_VERSION = 2
PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
EXTERNAL_FILE = re.compile(
    rb"\n\x08location\x12([\x01-\x7f])"
)  # protobuf's key, and the length of the name that follows
NO_CAMERA = "; it declares no camera, so give one of its size, as WxH@FOV, or export it with one to fly it on any rig"

logger = logging.getLogger(__name__)


class Policy(BasePolicy):
    """A policy file, opened and checked.

    Args:
        path: An ONNX file. By default, the shipped ball policy.
        threads: For ONNX Runtime.
        provider: `cpu`, `cuda` or `tensorrt`; or `auto`, for the best that starts.

    Attributes:
        inputs: The names in the observation that it takes.
        declared: Its `camera`, `limits` and `places`.
        metadata: All that the file says, as text.
    """

    def __init__(self, path: Path | str | None = None, threads: int = 1, provider: Provider = "cpu") -> None:
        self.path = Path(path).expanduser() if path else SHIPPED_POLICY
        self.name = str(self.path)
        try:
            self._session = _open(self.path, threads)
            self.sha256 = _sha256(self.path)
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            self._read_signature()
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error
        self._try_a_step()
        for name in ("tensorrt", "cuda") if provider == "auto" else () if provider == "cpu" else (provider,):
            if provider == "auto" and PROVIDERS[name] not in onnxruntime.get_available_providers():
                continue
            on_cpu = self._session
            try:
                self._accelerate(name, threads)
                break
            except Exception as error:  # ONNX Runtime's errors share no narrower base class
                if provider != "auto":
                    raise InputError(f"provider: {name} did not start; {_cause(error)}") from error
                logger.warning("%s did not start, so the next provider is tried; %s", name, _cause(error))
                self._session = on_cpu

    def flew_as(self, sha256: str) -> bool:
        """Whether that is this file, or the one that it was rewritten from with the same outputs."""
        return sha256 in (self.sha256, self.metadata.get("same_as", self.sha256))

    @property
    def provider(self) -> str:
        return str(self._session.get_providers()[0])

    def initial_state(self) -> Floats:
        """Zeros [1, S]. S is 0 for a policy with no memory."""
        return np.zeros((1, self._sizes.get("S", 0)), np.float32)

    def step(self, observation: Observation, state: Floats) -> Action:
        """One step, on an observation that holds at least its `inputs`, without a first axis."""
        feed = {STATE: state} if "S" in self._sizes else {}
        for name in self.inputs:
            feed[name] = self._checked(name, observation.get(name))[None]
        try:
            outputs = dict(zip(self._outputs, self._session.run(self._outputs, feed), strict=True))
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise InputError(f"{self.path}: it failed to run: {_cause(error)}") from error
        for name, found in outputs.items():
            if found.shape != (wanted := (1, *(self._sizes.get(str(axis), axis) for axis in OUTPUTS[name].shape))):
                raise InputError(f"{self.path}: its {name} is of shape {list(found.shape)}, and must be {list(wanted)}")
        command, following, *claims = map(outputs.get, OUTPUTS)
        assert command is not None
        said = (None if claim is None else claim.item() for claim in claims)
        return Action(command[0], state if following is None else following, *said)

    def _read_signature(self) -> None:
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        version = self.metadata.get("format_version")
        if version not in (None, "1", "2"):
            raise InputError(f"policy format version {version}; this liqnav reads versions 1 and 2")
        check_names(names := [port.name for port in inputs], [port.name for port in outputs])
        self.inputs = tuple(name for name in INPUTS if name in names and name != STATE)
        self._outputs = [name for name in OUTPUTS if any(port.name == name for port in outputs)]
        self.declared = _declared(self.metadata)
        self._sizes = check_ports([*inputs, *outputs], self.declared.camera)
        # Version 1 needed no metadata, since it knew one camera and one task.
        has_its_size = (self._sizes.get("W"), self._sizes.get("H")) == (POLICY_CAMERA.width, POLICY_CAMERA.height)
        if version != "2" and has_its_size:
            implied = {"camera": self.declared.camera or POLICY_CAMERA, "needs_colour": self.inputs == (IMAGE, DT)}
            self.declared = self.declared.model_copy(update=implied)

    def _checked(self, name: str, value: Any) -> Any:
        port = INPUTS[name]
        if value is None:
            raise InputError(f"{self.path}: it needs {name}, which the observation lacks")
        if not is_picture(name):
            return np.asarray(value, port.dtype).reshape(port.shape)
        wanted = tuple(
            self._sizes.get(str(axis), size) for axis, size in zip(port.shape[:2], value.shape, strict=False)
        )
        if value.shape != wanted + port.shape[2:] or value.dtype != port.dtype:
            advice = "" if self.declared.camera else NO_CAMERA
            found = f"{value.dtype} {list(value.shape)}"
            raise InputError(
                f"{self.path}: its {name} is {port.dtype} {[*wanted, *port.shape[2:]]}, not {found}{advice}"
            )
        return value

    def _try_a_step(self) -> None:
        """An export may leave its outputs' shapes unsaid. A picture whose size is unsaid too must wait for flight."""
        if {"H", "W"} <= self._sizes.keys() or not any(map(is_picture, self.inputs)):
            self.step(blank_inputs(self.inputs, self._sizes), self.initial_state())

    def _accelerate(self, name: str, threads: int) -> None:
        """It takes a step, since TensorRT may build its engine, and fail, only then."""
        order, offered = list(PROVIDERS.values()), onnxruntime.get_available_providers()
        if PROVIDERS[name] not in offered:
            raise RuntimeError(f"this ONNX Runtime was built with {', '.join(offered)}")
        usable = [each for each in order[order.index(PROVIDERS[name]) :] if each in offered]
        self._session = onnxruntime.InferenceSession(str(self.path), _options(threads), usable)
        self._try_a_step()
        if self.provider != PROVIDERS[name]:  # it does so by itself when a GPU's libraries are missing
            raise RuntimeError(f"ONNX Runtime fell back to {self.provider}")


def _options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # its errors are raised as well as logged
    return options


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rsplit("failed:", 1)[-1].strip()


def _open(path: Path, threads: int) -> onnxruntime.InferenceSession:
    """On the CPU, which tells a bad file from a bad GPU."""
    if not path.is_file():
        raise InputError("no such policy file")
    try:
        return onnxruntime.InferenceSession(str(path), _options(threads), [PROVIDERS["cpu"]])
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise InputError(f"not an ONNX policy file, or a damaged one ({_cause(error)})") from error


def _sha256(path: Path) -> str:
    """Of the weights too, which torch's newer exporter puts in a file beside the graph."""
    digest = hashlib.sha256(graph := path.read_bytes())
    named = (graph[found.end() : found.end() + found[1][0]] for found in EXTERNAL_FILE.finditer(graph))
    for name in dict.fromkeys(named):
        if (weights := path.parent / os.fsdecode(name)).is_file():
            digest.update(weights.read_bytes())
    return digest.hexdigest()


def _declared(metadata: dict[str, str]) -> Declared:
    values = {}
    for key in Declared.model_fields.keys() & metadata.keys():
        try:
            values[key] = json.loads(metadata[key])
        except ValueError as error:
            raise InputError(f"its {key} metadata is damaged: it is not JSON") from error
    return validate(Declared, values, "its metadata")
