"""The `capture ara240` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

from tracecap.agents.ara240 import issues
from tracecap.agents.contract import Agent, Check, Driver
from tracecap.errors import UsageError
from tracecap.text.durations import parse_duration_ns

DEFAULT_ITERATIONS = 500
MAX_DEPTH = 64


def prepare(
    model: Annotated[Path, typer.Argument(metavar="MODEL.dvm", help="The model to run.")],
    iterations: Annotated[
        int | None, typer.Option(min=1, help=f"Profiled inferences. Default: {DEFAULT_ITERATIONS}.")
    ] = None,
    duration: float | None = None,
    warmup: Annotated[int, typer.Option(min=0, help="Warm-up runs, on top of those.")] = 8,
    depth: Annotated[int, typer.Option(min=1, max=MAX_DEPTH, help="Frames in flight.")] = 8,
    input_path: Annotated[
        Path | None,
        typer.Option(
            "--input",
            help="A .npy, .npz or raw tensor, or a folder of them. Default: seeded bytes.",
        ),
    ] = None,
    layers: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|trailer:...",
            help="Weights for estimated layers: a CSV of name,weight, a JSON list, the source"
            " .onnx or .tflite, or a list in the model's trailer, as `tracecap inspect` shows it.",
        ),
    ] = None,
    device: Annotated[int, typer.Option(min=0, help="Which of the proxy's devices, from 0.")] = 0,
    socket: Annotated[
        str | None,
        typer.Option(
            metavar="PATH|tcp:IPV4:PORT",
            help="The proxy's address. Default: ARA2_SOCKET, or else where the client finds it.",
        ),
    ] = None,
    memory: Annotated[
        Literal["auto", "dma", "shm", "mem"], typer.Option(help="Where the tensors live.")
    ] = "auto",
    timeout: Annotated[
        str, typer.Option(metavar="TIME", help="How long to wait for one result.")
    ] = "10s",
) -> Driver:
    """Run a .dvm model on a Kinara Ara240, and time its transfers and compute."""
    from tracecap.agents.ara240.client import connect
    from tracecap.agents.ara240.device import Device, check_model_file
    from tracecap.agents.ara240.driver import Ara240Driver, Plan
    from tracecap.agents.ara240.inputs import make_feed
    from tracecap.agents.ara240.layers import read_layers
    from tracecap.artifacts.dvm import read_trailer

    if iterations and duration is not None:
        raise UsageError("--iterations and --duration both say when to stop.", "Give only one.")
    count = None if duration else iterations or DEFAULT_ITERATIONS
    plan = Plan(count, duration, warmup, depth, parse_duration_ns(timeout, "--timeout", "s") / 1e9)
    check_model_file(model)
    trailer = read_trailer(model)
    table = read_layers(layers, trailer)
    opened = Device(connect(socket), device, model, depth, memory)
    feed = make_feed(opened.inputs, input_path, count and count + warmup)
    return Ara240Driver(opened, plan, feed, trailer, table)


def _checks() -> Iterator[Check]:
    from tracecap.agents.ara240.checks import checks

    return checks()


AGENT = Agent(prepare, suffixes=(".dvm",), issues=issues.ALL, checks=_checks)
