"""Counts the instructions of each call under QEMU."""

from tests.firmware import qemu

_CALLS = 250  # as in programs/cost.c


def instructions(folder, systick, flags=()):
    """From the branch into each call to its return, built with -Os."""
    elf = qemu.build(folder, qemu.PROGRAMS / "cost.c", systick=systick, flags=flags)
    printed = qemu.run(elf).read_text()
    lines = (line.rpartition(" ") for line in printed.splitlines())
    return {
        label: round(int(ticks) / qemu.TICKS_PER_INSTRUCTION / _CALLS) for label, _, ticks in lines
    }
