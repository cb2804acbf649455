"""The policy file: one ONNX graph that takes one step per call. docs/policy.md gives the format."""

import hashlib
from pathlib import Path

import numpy as np
import onnxruntime
from pydantic import ValidationError

from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pixels
from liqnav_policy.settings import Provider

SHIPPED_POLICY = Path(__file__).parent / "models" / "liquid.onnx"
FORMAT_VERSION = 1
INPUTS = ("image", "dt", "state")
OUTPUTS = ("command", "next_state")
IMAGE_SHAPE = (POLICY_CAMERA.height, POLICY_CAMERA.width, 3)
PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}


class Policy:
    def __init__(self, path: Path | str | None = None, threads: int = 1, provider: Provider = "cpu") -> None:
        self.path = Path(path).expanduser() if path else SHIPPED_POLICY
        try:
            self._session = _open(self.path, threads, provider)
            self.sha256 = hashlib.sha256(self.path.read_bytes()).hexdigest()
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            _check_metadata(self.metadata)
            self.state_size = _check_signature(self._session)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error
        # ONNX Runtime falls back to the CPU by itself when a GPU's libraries are missing.
        if provider != "auto" and self.provider != PROVIDERS[provider]:
            offered = ", ".join(onnxruntime.get_available_providers())
            raise InputError(f"provider: {provider} did not start; this ONNX Runtime was built with {offered}")

    @property
    def provider(self) -> str:
        return str(self._session.get_providers()[0])

    def initial_state(self) -> Floats:
        return np.zeros((1, self.state_size), np.float32)

    def step(self, image: Pixels, dt: float, state: Floats) -> tuple[Floats, Floats]:
        """The command [4] and the next state, for an RGB image [144, 256, 3] taken `dt` seconds after the last."""
        if image.shape != IMAGE_SHAPE or image.dtype != np.uint8:
            raise InputError(f"the policy takes uint8 images of shape {IMAGE_SHAPE}, not {image.dtype} {image.shape}")
        inputs = {"image": image[None], "dt": np.full((1, 1), dt, np.float32), "state": state}
        command, next_state = self._session.run(OUTPUTS, inputs)
        return command[0], next_state


def _open(path: Path, threads: int, provider: Provider) -> onnxruntime.InferenceSession:
    if not path.is_file():
        raise InputError("no such policy file")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # its errors are raised as well as logged
    order = list(PROVIDERS.values())
    wanted = order if provider == "auto" else order[order.index(PROVIDERS[provider]) :]
    try:
        usable = [name for name in wanted if name in onnxruntime.get_available_providers()]
        return onnxruntime.InferenceSession(str(path), options, usable)
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        cause = str(error).strip().splitlines()[0].rsplit("failed:", 1)[-1].strip()
        raise InputError(f"not an ONNX policy file, or a damaged one ({cause})") from error


def _check_metadata(metadata: dict[str, str]) -> None:
    """A graph with the right signature and no metadata is accepted, so that people can bring their own."""
    version = metadata.get("format_version", str(FORMAT_VERSION))
    if version != str(FORMAT_VERSION):
        raise InputError(f"policy format version {version}; this liqnav reads version {FORMAT_VERSION}")
    try:
        camera = Camera.model_validate_json(metadata["camera"]) if "camera" in metadata else POLICY_CAMERA
    except ValidationError as error:
        raise InputError("its camera metadata is damaged") from error
    if camera != POLICY_CAMERA:
        raise InputError(f"trained for another camera ({camera}); liqnav's is {POLICY_CAMERA}")


def _check_signature(session: onnxruntime.InferenceSession) -> int:
    """Returns the size of the state."""
    inputs, outputs = (
        {p.name: (p.type, p.shape) for p in ports} for ports in (session.get_inputs(), session.get_outputs())
    )
    if set(inputs) != set(INPUTS) or not set(OUTPUTS) <= set(outputs):
        raise InputError(
            f"not a liqnav policy: it maps {', '.join(inputs)} to {', '.join(outputs)}, "
            f"not {', '.join(INPUTS)} to {', '.join(OUTPUTS)}"
        )
    state_shape = inputs["state"][1]
    if len(state_shape) != 2 or not isinstance(state_shape[1], int):
        raise InputError(f"not a liqnav policy: state must have a fixed shape [1, S], not {state_shape}")
    state = ("tensor(float)", [1, state_shape[1]])
    expected = {
        "image": ("tensor(uint8)", [1, *IMAGE_SHAPE]),
        "dt": ("tensor(float)", [1, 1]),
        "state": state,
        "command": ("tensor(float)", [1, 4]),
        "next_state": state,
    }
    for name, (kind, shape) in expected.items():
        found_kind, found_shape = (inputs | outputs)[name]
        if (found_kind, found_shape) != (kind, shape):
            raise InputError(f"not a liqnav policy: {name} is {found_kind} {found_shape}, not {kind} {shape}")
    return state_shape[1]
