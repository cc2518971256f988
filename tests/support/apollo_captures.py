"""Runs `capture hpx` and reads its trace back."""

import subprocess
from pathlib import Path

from tests.support.command import tracecap
from tests.support.logs import load, rows
from tests.support.programs import require_program

# For `apollo.run(3)`: each layer's cycles in the middle iteration.
MEDIAN_CYCLES = [9601, 97, 961]


def capture(*options):
    return tracecap("capture", "hpx", "-o", "run.pftrace", "--format", "json", *options)


def cycles(summary):
    return [layer["cycles"] for layer in summary["layers"]]


def issues(summary):
    return {issue["code"]: issue["message"] for issue in summary["validity"]["issues"]}


def facts():
    with load("run.pftrace") as trace:
        return dict(rows(trace, "SELECT key, value FROM tracecap_fact"))


def link_firmware(rtt_address):
    """An ELF file with 64 bytes of bss: an RTT control block at that address."""
    command = [require_program("arm-none-eabi-gcc"), "-nostdlib", "-o", "firmware.elf"]
    command += [f"-Wl,-Tbss={rtt_address:#x}", "-x", "c", "-"]
    source = "char _SEGGER_RTT[64]; void _start(void) {}"
    subprocess.run(command, input=source, text=True, check=True)
    return Path("firmware.elf").absolute()
