"""The firmware's own .tflite interpreter."""

import ctypes

import numpy as np
from numpy.typing import ArrayLike, NDArray

from liqnav_firmware.library import allocate, library
from liqnav_firmware.results import Result

MAX_GRAPH_BYTES = 16384


class RefusedGraphError(ValueError):
    def __init__(self, result: Result, detail: int) -> None:
        super().__init__(result.explain(detail))
        self.result = result


class Interpreter:
    def __init__(self, file: bytes) -> None:
        self._graph, report = allocate(library().lq_host_graph_bytes()), (ctypes.c_int32 * 4)()
        library().lq_host_graph_load(self._graph, file, min(len(file), MAX_GRAPH_BYTES + 1), report)
        if report[0] != Result.OK:
            raise RefusedGraphError(Result(report[0]), report[1])
        self.inputs: int = report[2]
        self.outputs: int = report[3]

    def __call__(self, rows: ArrayLike) -> NDArray[np.float32]:
        """From [N, inputs] to [N, outputs]."""
        inputs = np.ascontiguousarray(rows, np.float32)
        if inputs.shape[1:] != (self.inputs,):
            raise ValueError(f"the graph takes rows of {self.inputs} values, not shape {inputs.shape}")
        outputs = np.empty((len(inputs), self.outputs), np.float32)
        library().lq_host_graph_run(self._graph, inputs.ctypes.data, len(inputs), outputs.ctypes.data)
        return outputs
