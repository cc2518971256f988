"""Real models from the onnx wheel, and tiny ones built here."""

from pathlib import Path

import onnx
import pytest
from onnx import TensorProto, helper

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


def save_model(path, nodes, inputs, outputs, initializers=()):
    """`inputs` and `outputs` map names to (element type, shape)."""
    graph = make_graph(nodes, inputs, outputs, initializers)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path
    )
    return path


def make_graph(nodes, inputs, outputs, initializers=()):
    def described(values):
        return [helper.make_tensor_value_info(name, *kind) for name, kind in values.items()]

    return helper.make_graph(nodes, "g", described(inputs), described(outputs), initializers)


def two_nodes(path="tiny.onnx", shape=(2, 3), names=("first", "second")):
    nodes = [
        helper.make_node("Sin", ["x"], ["y"], names[0]),
        helper.make_node("Cos", ["y"], ["z"], names[1]),
    ]
    return save_model(
        path, nodes, {"x": (TensorProto.FLOAT, shape)}, {"z": (TensorProto.FLOAT, None)}
    )


def model_to_run():
    pytest.importorskip("onnxruntime")  # which has no build for the newest Python
    return two_nodes()
