"""The `capture onnx` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from tracecap.agents.contract import UNTIL_STOPPED, Agent, Check, Driver, TimeLimited
from tracecap.agents.onnx import issues
from tracecap.errors import TracecapError, UsageError

DEFAULT_ITERATIONS = 100


def prepare(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="The model to run.")],
    iterations: Annotated[
        int | None, typer.Option(min=1, help=f"Profiled inferences. Default: {DEFAULT_ITERATIONS}.")
    ] = None,
    duration: float | None = None,
    warmup: Annotated[int, typer.Option(min=0, help="Warm-up runs, on top of those.")] = 5,
    dim: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=N", help="The size of a dynamic axis. Repeatable."),
    ] = None,
    input_file: Annotated[
        Path | None,
        typer.Option("--input", help="Inputs as .npy or .npz. Default: seeded random values."),
    ] = None,
    provider: Annotated[str, typer.Option(help="The execution provider, such as cuda.")] = "cpu",
    threads: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Threads for each operator.")
    ] = None,
) -> Driver:
    """Run an ONNX model here with ONNX Runtime, and time each of its nodes."""
    from tracecap.agents.onnx.driver import OnnxDriver
    from tracecap.agents.onnx.runtime import Runtime

    sizes = dict(map(_dimension, dim or []))
    count = iterations or (UNTIL_STOPPED if duration else DEFAULT_ITERATIONS)
    driver = OnnxDriver(Runtime(model, provider, threads), count, warmup, sizes, input_file)
    return TimeLimited(driver, duration)


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.strip().isdecimal():
        raise UsageError(f"--dim {text} is not NAME=N.", "Write it like --dim batch_size=4.")
    return name.strip(), int(size)


def _checks() -> Iterator[Check]:
    from tracecap.agents.onnx.runtime import import_onnxruntime

    try:
        ort = import_onnxruntime()
    except TracecapError as error:
        yield Check("ONNX Runtime", "missing", str(error))
    else:
        providers = ", ".join(ort.get_available_providers())
        yield Check("ONNX Runtime", "ok", f"{ort.__version__}; {providers}")


AGENT = Agent(prepare, suffixes=(".onnx", ".ort"), issues=issues.ALL, checks=_checks)
