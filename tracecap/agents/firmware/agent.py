"""The `capture firmware` command."""

import math
from pathlib import Path
from typing import Annotated

import typer

from tracecap.agents import options
from tracecap.agents.contract import Agent, Driver
from tracecap.agents.firmware import issues
from tracecap.errors import UsageError


def prepare(
    port: Annotated[
        str | None,
        typer.Option("--port", metavar="PORT", help="/dev/ttyACM0, COM3 or socket://HOST:PORT."),
    ] = None,
    jlink: Annotated[
        str | None,
        typer.Option(metavar="DEVICE", help="Read RTT from this chip, as SEGGER names it."),
    ] = None,
    iterations: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop after N whole inferences.")
    ] = None,
    duration: float | None = None,
    warmup: Annotated[
        int, typer.Option(min=0, metavar="N", help="Inferences to mark as warm-up, on top.")
    ] = 0,
    clock_hz: options.ClockHz = None,
    elf: Annotated[
        Path | None,
        typer.Option(metavar="F", help="The flashed firmware, for its sizes and RTT's address."),
    ] = None,
    baud: Annotated[int, typer.Option(min=1, metavar="N", help="The UART's rate.")] = 115200,
    dtr: Annotated[bool, typer.Option(help="Raise DTR, which resets some boards.")] = False,
    rts: Annotated[bool, typer.Option(help="Raise RTS, which resets some boards.")] = False,
    jlink_serial: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The probe to use, if there are several.")
    ] = None,
    rtt_address: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS[+SIZE]",
            help="RTT's control block, or RAM to search. Default: 0x20000000+0x100000.",
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long to wait for the first frame.")
    ] = 30,
) -> Driver:
    """Record firmware that holds the recorder from `tracecap firmware`.

    Nothing is sent to the board, and it is not reset. With neither --iterations nor --duration,
    Ctrl-C ends the capture.
    """
    from tracecap.agents.firmware import links
    from tracecap.agents.firmware.driver import Listener
    from tracecap.agents.firmware.settings import read_settings

    if not 0 < timeout < math.inf:
        raise UsageError(f"--timeout {timeout:g} is not a time to wait.", "Give seconds, like 60.")
    if (port is None) == (jlink is None):
        raise UsageError(
            "capture firmware reads either a port or a probe.",
            "Give --port /dev/ttyACM0, --port socket://HOST:PORT or --jlink DEVICE.",
        )
    if jlink is None and (jlink_serial is not None or rtt_address is not None):
        raise UsageError("--jlink-serial and --rtt-address are for --jlink.", "Leave them out.")
    settings = read_settings(options.parse_hz(clock_hz), elf, warmup, iterations)
    link: links.Link
    if port is not None:
        link = links.PortLink(port, baud, dtr, rts)
    else:
        link = links.RttLink(jlink or "", jlink_serial, links.rtt_places(rtt_address, elf))
    return Listener(link, settings, duration, timeout)


AGENT = Agent(prepare, issues=issues.ALL)
