"""Small models and binaries, built with each format's own tools."""

import io
import json
import subprocess
import zipfile

import flatbuffers
import numpy as np
import tflite
from onnx import TensorProto, helper, numpy_helper

from tests.support.programs import require_program


def _table(builder, kind, **fields):
    getattr(tflite, f"{kind}Start")(builder)
    for name, value in fields.items():
        getattr(tflite, f"{kind}Add{name}")(builder, value)
    return getattr(tflite, f"{kind}End")(builder)


def _ints(builder, values):
    return builder.CreateNumpyVector(np.array(values, np.int32))


def _tables(builder, offsets):
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def tflite_model(
    *operators, code_fields=("BuiltinCode", "DeprecatedBuiltinCode"), input_signature=()
):
    """Each operator is (op, input shapes, output shape[, (options table, its fields)]).

    An input of None is absent. An op that TFLite does not know is a custom one.
    """
    builder = flatbuffers.Builder()
    weights = _table(builder, "Buffer", Data=builder.CreateByteVector(b"w" * 64))
    tensors, codes, tables = [], [], []

    def tensor(shape):
        if shape is None:
            return -1
        name = builder.CreateString(f"t{len(tensors)}")
        tensors.append(_table(builder, "Tensor", Shape=_ints(builder, shape), Name=name))
        return len(tensors) - 1

    for op, inputs, output, *options in operators:
        code = op if isinstance(op, int) else getattr(tflite.BuiltinOperator, op, 32)
        fields = {f: min(code, 127) if f.startswith("Dep") else code for f in code_fields}
        if code == 32:
            fields["CustomCode"] = builder.CreateString(op)
        codes.append(_table(builder, "OperatorCode", **fields))
        fields = {
            "OpcodeIndex": len(codes) - 1,
            "Inputs": _ints(builder, [tensor(shape) for shape in inputs]),
            "Outputs": _ints(builder, [tensor(output)]),
        }
        for kind, values in options:
            fields["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, kind)
            fields["BuiltinOptions"] = _table(builder, kind, **values)
        tables.append(_table(builder, "Operator", **fields))
    tensors.append(_table(builder, "Tensor", ShapeSignature=_ints(builder, input_signature)))
    graph = _table(
        builder,
        "SubGraph",
        Inputs=_ints(builder, [len(tensors) - 1]),
        Tensors=_tables(builder, tensors),
        Operators=_tables(builder, tables),
    )
    lists = {"OperatorCodes": codes, "Subgraphs": [graph], "Buffers": [weights]}
    model = _table(builder, "Model", **{name: _tables(builder, x) for name, x in lists.items()})
    builder.Finish(model, b"TFL3")
    return bytes(builder.Output())


def onnx_model(nodes, inputs, weights=None, **more):
    """`inputs` has shapes by name; `weights` has shapes, or arrays where the values matter."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in inputs.items()],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)],
        [
            numpy_helper.from_array(w if isinstance(w, np.ndarray) else np.ones(w, "f4"), name)
            for name, w in (weights or {}).items()
        ],
    )
    sets = [helper.make_opsetid("", 17), helper.make_opsetid("mine", 1)]
    return helper.make_model(graph, opset_imports=sets, **more).SerializeToString()


def dvm_model(members, compression=zipfile.ZIP_STORED):
    """Made-up model bytes, then a zip archive. A member that is not bytes or text becomes JSON."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", compression) as trailer:
        for name, value in members.items():
            trailer.writestr(name, value if isinstance(value, str | bytes) else json.dumps(value))
    return b"\x18\0\0\0" + bytes(range(256)) * 4 + archive.getvalue()


_FIRMWARE = """
const char table[1000] = {1};
int initialised[25] = {1};
char _SEGGER_RTT[168];
char not_SEGGER_RTT[8];
void start(void) { initialised[0] = table[_SEGGER_RTT[0]]; }
"""
_LAYOUT = """
MEMORY { ROM (rx) : ORIGIN = 0x410000, LENGTH = 1M  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 1M }
ENTRY(start)
SECTIONS {
  .text : { *(.text*) } > ROM
  .rodata : { *(.rodata*) } > ROM
  .stack (NOLOAD) : { . += 4096; } > RAM
  .data : { *(.data*) } > RAM AT > ROM
  .bss (NOLOAD) : { *(.bss*) *(COMMON) } > RAM
  .cheap (NOLOAD) : { . += 64; } > RAM
  .heap (NOLOAD) : { . += 30000; } > RAM
  ARM_LIB_HEAP (NOLOAD) : { . += 2000; } > RAM
}
"""


def link_firmware(folder, *flags):
    """A Cortex-M image with 100 bytes of data, a 4,096-byte stack and 32,000 bytes of heap."""
    (folder / "main.c").write_text(_FIRMWARE)
    (folder / "layout.ld").write_text(_LAYOUT)
    command = ["-mcpu=cortex-m4", "-mthumb", "-g", "-nostdlib", "-Tlayout.ld", "main.c", *flags]
    compiler = require_program("arm-none-eabi-gcc")
    subprocess.run([compiler, *command, "-o", "firmware.elf"], cwd=folder, check=True)
    return folder / "firmware.elf"


def damaged_copies(data, count, seed=0):
    """Copies with a few bytes overwritten, at seeded places."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        copy = bytearray(data)
        for place in random.integers(0, len(data), random.integers(1, 4)):
            copy[place] = random.choice([0, 0x7F, 0x80, 0xFF, random.integers(256)])
        yield bytes(copy)
