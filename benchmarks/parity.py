"""The firmware's interpreter against LiteRT:  python benchmarks/parity.py GRAPH.tflite ..."""

import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from liqnav_adapt.graph import Graph
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats

ROWS, SCALES = 1000, (0.1, 1, 10, 500)


def litert_outputs(file: bytes, rows: Floats) -> Floats:
    reference = Interpreter(model_content=file)
    reference.allocate_tensors()
    (first,), (last,), outputs = reference.get_input_details(), reference.get_output_details(), []
    for row in rows:
        reference.set_tensor(first["index"], row.reshape(first["shape"]))
        reference.invoke()
        outputs.append(reference.get_tensor(last["index"]).ravel())
    return np.array(outputs)


def largest_difference(graph: Graph, scales: tuple[float, ...] = SCALES, rows: int = ROWS) -> float:
    inputs = np.random.default_rng(0).standard_normal((rows, graph.run.inputs)) * np.resize(scales, (rows, 1))
    return float(np.abs(graph.run(inputs) - litert_outputs(graph.file, inputs.astype(np.float32))).max())


if __name__ == "__main__":
    for path in sys.argv[1:]:
        try:
            print(f"{path}: {largest_difference(Graph.load(path)):.1e}")
        except InputError as error:
            print(error)
