"""A small ONNX network in which the work of one layer can be raised in steps of 10%."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

CHANGED = "strip"
_CHANNELS, _SIDE = 32, 28


def write_model(path, extra_taps):
    """The layer `strip` has a 1x10 kernel, so each extra tap adds 10% to its work."""
    rng = np.random.default_rng(0)
    kernels = {"conv0": (3, 3), "conv1": (1, 1), CHANGED: (1, 10 + extra_taps), "conv3": (3, 3)}
    nodes, weights, last = [], [], "input"
    for name, (height, width) in kernels.items():
        values = rng.normal(0, 0.05, (_CHANNELS, _CHANNELS, height, width)).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"{name}.weights"))
        inputs = [last, f"{name}.weights"]
        nodes.append(helper.make_node("Conv", inputs, [name], name, auto_pad="SAME_UPPER"))
        last = f"softmax_after_{len(weights)}"
        nodes.append(helper.make_node("Softmax", [name], [last], last))
    shape = [1, _CHANNELS, _SIDE, _SIDE]
    ends = (
        [helper.make_tensor_value_info(end, TensorProto.FLOAT, shape)] for end in ("input", last)
    )
    graph = helper.make_graph(nodes, "network", *ends, weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
    return path
