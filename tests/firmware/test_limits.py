"""The recorder at its limits, built for this machine with sanitizers."""

import subprocess

from tests.firmware import qemu
from tests.support.command import tracecap
from tests.support.logs import issue_codes, load, rows

PRELUDE = """
#include <stdio.h>
#include "tracecap.h"
uint64_t host_ticks;
uint32_t host_exception, host_thread, room = ~0u;

static uint32_t sink(const uint8_t *bytes, uint32_t count) {
    if (count > room) count = room;
    room -= count;
    return fwrite(bytes, 1, count, stdout);
}

static void finish(tracecap_slice slice, uint32_t ticks) {
    host_ticks += ticks;
    tracecap_end(slice);
}
"""


def recorded(folder, body, *flags):
    """The trace of `body`, in which a tick is a nanosecond."""
    source = f"{PRELUDE}int main(void) {{\n{body}\nroom = ~0u;\nreturn !tracecap_flush();\n}}"
    program = qemu.build_for_host(folder, source, flags=flags)
    (folder / "sent.bin").write_bytes(subprocess.check_output([program], timeout=60))
    outcome = tracecap("import", "sent.bin", "-o", "sent.pftrace", "--no-summary")
    assert outcome.status == 0, outcome.err
    return load(folder / "sent.pftrace")


def test_a_slow_sink_early_calls_and_an_end_of_0_cost_nothing(tmp_path):
    body = """
        tracecap_instant("too early"); tracecap_drain();
        tracecap_start(1000000000, sink);
        tracecap_fact_number("model.macs", 0xFEDCBA98u);
        const tracecap_value stray = {"stray", 1};
        for (uint32_t round = 1; round <= 300; round++) {
            tracecap_slice inference = tracecap_inference_begin("model");
            tracecap_end(0);
            tracecap_end_with(0, &stray, 1);
            finish(inference, round);
            room = round % 23;
            tracecap_drain();
        }"""
    trace = recorded(tmp_path, body)
    durations = rows(trace, "SELECT dur FROM tracecap_inference ORDER BY ts")
    assert durations == [(ticks,) for ticks in range(1, 301)]
    assert rows(trace, "SELECT value FROM tracecap_fact WHERE key='model.macs'") == [(0xFEDCBA98,)]
    assert rows(trace, "SELECT * FROM args WHERE key GLOB '*stray'") == []
    assert issue_codes(trace) == []


def test_names_and_text_beyond_the_tables_are_reported_and_keep_their_times(tmp_path):
    body = f"""
        static const char names[6][8] = {{"a", "b", "c", "d", "e", "f"}};
        tracecap_start(1000000000, sink);
        tracecap_fact("long", "{"x" * 100}");
        tracecap_slice inference = tracecap_inference_begin("model");
        for (uint32_t at = 0; at < 6; at++) finish(tracecap_layer_begin(names[at], at), at + 1);
        tracecap_end(inference);"""
    trace = recorded(tmp_path, body, "-DTRACECAP_NAME_SLOTS=4", "-DTRACECAP_TEXT_BYTES=64")
    names, durations = zip(
        *rows(trace, "SELECT name, dur FROM tracecap_layer ORDER BY ts"), strict=True
    )
    assert durations == (1, 2, 3, 4, 5, 6)
    assert names[:2] == ("a", "b")
    assert not set(names[2:]) & {"a", "b", "model"}
    assert "firmware.table_full" in issue_codes(trace)


def test_an_end_and_its_values_are_dropped_together(tmp_path):
    body = """
        static const char names[9][2] = {"a", "b", "c", "d", "e", "f", "g", "h", "i"};
        tracecap_value values[9];
        for (uint32_t at = 0; at < 9; at++) values[at] = (tracecap_value){names[at], ~at};
        tracecap_start(1000000000, sink);
        finish(tracecap_inference_begin("model"), 1);
        for (int round = 0; round < 2; round++) {
            tracecap_slice span = tracecap_span_begin("span");
            host_ticks += 5;
            tracecap_end_with(span, values, 9);
        }"""
    trace = recorded(tmp_path, body, "-DTRACECAP_RING_BYTES=128")
    kept = rows(trace, "SELECT key, int_value FROM args WHERE key GLOB 'debug.?' ORDER BY key")
    assert kept == [(f"debug.{name}", 2**32 - 1 - at) for at, name in enumerate("abcdefgh")]
    dropped = "SELECT value FROM tracecap_fact WHERE key = 'firmware.events_dropped'"
    assert rows(trace, dropped) == [(1,)]
