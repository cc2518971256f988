"""The `capture synaptic` command."""

from typing import Annotated

import typer

from tracecap.agents.contract import UNTIL_STOPPED, Agent, Driver, TimeLimited
from tracecap.agents.synaptic import issues
from tracecap.errors import UsageError

DEFAULT_ITERATIONS = 100


def prepare(
    port: Annotated[
        str,
        typer.Option(
            "--port", metavar="PORT", help="The console: /dev/ttyACM0, COM3 or socket://HOST:PORT."
        ),
    ],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model to run, if there are several.")
    ] = None,
    iterations: Annotated[
        int | None,
        typer.Option(min=1, help=f"Inferences. Default: {DEFAULT_ITERATIONS}; no limit to listen."),
    ] = None,
    warmup: Annotated[int, typer.Option(min=0, help="Warm-up runs, on top of those.")] = 0,
    listen: Annotated[
        bool, typer.Option("--listen", help="Send nothing, and record what the application logs.")
    ] = False,
    duration: float | None = None,
    baud: Annotated[int, typer.Option(min=1, help="The console's rate.")] = 115200,
    dtr: Annotated[bool, typer.Option(help="Raise DTR, which resets some boards.")] = False,
    rts: Annotated[bool, typer.Option(help="Raise RTS, which resets some boards.")] = False,
    timeout: Annotated[
        float, typer.Option(min=0.1, metavar="SECONDS", help="How long to wait for the device.")
    ] = 10,
) -> Driver:
    """Profile a model on a SynapticOS device, through its shell or its log."""
    from tracecap.agents.synaptic.driver import ShellDriver
    from tracecap.agents.synaptic.link import Link
    from tracecap.agents.synaptic.listener import Listener
    from tracecap.transports.serial_port import open_port

    if listen and model is not None:
        raise UsageError("--listen runs nothing, so it takes no --model.", "Leave one of them out.")
    link = Link(open_port(port, baud, dtr, rts), port, baud, timeout)
    if listen:
        return Listener(link, iterations, warmup, duration)
    count = iterations or (UNTIL_STOPPED if duration else DEFAULT_ITERATIONS)
    try:
        return TimeLimited(ShellDriver(link, model, count, warmup), duration)
    except BaseException:
        link.stream.close()
        raise


AGENT = Agent(prepare, issues=issues.ALL)
