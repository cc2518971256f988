"""What the C recorder costs a device. These are counts, so the host's load does not matter.

They need arm-none-eabi-gcc and qemu-system-arm. The peers' figures are their published ones.
"""

from benchmarks.harness import TRACECAP, Finding, run_quietly
from tests.firmware import qemu
from tests.firmware.costs import instructions
from tracecap import open_trace

SMALLEST = ["-DTRACECAP_RING_BYTES=1024", "-DTRACECAP_NAME_SLOTS=32", "-DTRACECAP_TEXT_BYTES=512"]
EVENTS = """
    SELECT (SELECT count(*) FROM tracecap_counter) + 2 * count(*) AS events FROM slice
    WHERE category IN ('inference', 'stage', 'layer', 'interrupt')"""


def bench_instructions(folder):
    for clock, is_small in ("DWT", 0), ("SysTick", 0), ("SysTick", 1):
        counts = instructions(folder, clock == "SysTick", [f"-DTRACECAP_SMALL_CODE={is_small}"])
        one, two = counts.pop("one collision"), counts.pop("two collisions")
        listed = ", ".join(f"{label} {count}" for label, count in counts.items())
        work = f"Firmware, {clock} clock{', small code' * is_small}: instructions"
        target = "at most 40 (SystemView: about 200 cycles)"
        yield Finding(f"{work} a call", listed, target, max(counts.values()) <= 40)
        yield Finding(f"{work} if a layer's name collides once, twice", f"{one}, {two}", "", None)


def bench_wire_bytes(folder):
    uart = qemu.run(qemu.build_example(folder, ["-DFRAMES=200", *SMALLEST]))
    trace = folder / "example.pftrace"
    run_quietly(*TRACECAP, "import", uart, "-o", trace, "--no-summary")
    opened = open_trace(trace)
    events = opened.query(EVENTS)[0]["events"]
    verdict = opened.summary().validity.verdict
    each = uart.stat().st_size / events
    yield Finding(
        "Firmware example, 1 KB ring: wire bytes an event, with framing, names and values",
        f"{each:.2f} over {events:,} events; {verdict}",
        "at most 8 (SystemView 4-8, Tonbandgeraet up to 18, Zephelin 43)",
        each <= 8 and verdict == "valid",
    )


def bench_size(folder):
    builds = ("m55", "DWT"), ("m55", "SysTick"), ("m4", "DWT"), ("m0plus", "SysTick")
    for core, clock, *more in (*builds, ("m0plus", "SysTick", "-DTRACECAP_SMALL_CODE=1")):
        flags = [f"-mcpu=cortex-{core}", f"-DTRACECAP_USE_SYSTICK={int(clock == 'SysTick')}", *more]
        sizes = {
            source.stem: _flash_and_ram(source, folder, flags)
            for source in qemu.RECORDER.glob("*.c")
        }
        rtt_flash, rtt_ram = sizes.pop("tracecap_rtt")
        flash, ram = map(sum, zip(*sizes.values(), strict=True))
        yield Finding(
            f"Firmware, cortex-{core}, {clock}, {' '.join(['-Os', *more])}: all calls linked",
            f"{flash:,} B flash, {ram:,} B RAM; "
            f"with RTT {flash + rtt_flash:,} B, {ram + rtt_ram:,} B",
            "at most 2,048 B flash (TFLM: 80 KB RAM)",
            flash + rtt_flash <= 2048,
        )


def _flash_and_ram(source, folder, flags):
    built = folder / "part.o"
    qemu.check_run("arm-none-eabi-gcc", "-Os", *flags, *SMALLEST, "-c", source, "-o", built)
    return qemu.flash_and_ram(built)
