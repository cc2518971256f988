"""Queries, summaries and diffs."""

from tracecap.limits.limit import Limit

USE_NATIVE = (
    "A native trace_processor_shell takes more: give one with --trace-processor PATH"
    " (from https://get.perfetto.dev/trace_processor)."
)

BUILTIN_TRACE = Limit(
    "a trace's unpacked size, for the built-in engine",
    768 << 20,
    "bytes",
    "Refused. That is about 12 million slices; `--trace-processor` takes more.",
)
ENGINE_MEMORY = Limit(
    "the built-in engine's memory",
    4 << 30,  # all that a 32-bit module can address
    "bytes",
    "The load or query stops. A million slices take about 400 MB.",
)
NATIVE_TRACE = Limit("a trace's unpacked size, for a native engine or `open`", 8 << 30, "bytes")
TRACE_EXPANSION = Limit(
    "how far a trace unpacks",
    200,
    "times its size",
    "Refused, once it has unpacked to 64 MiB. Ours unpack to about 6 times.",
)
TRACE_PACKET = Limit("one packet of a trace, packed or unpacked", 256 << 20, "bytes")
TRACE_WRAPPINGS = Limit("compression within compression in a trace", 4, "levels")
SQL_TEXT = Limit("SQL in a file or at the prompt", 16 << 20, "bytes")
RESULT_CELLS = Limit("a query's result on one trace", 10_000_000, "cells", "The query stops.")
RESULT_BYTES = Limit("the size of a query's result", 128 << 20, "bytes", "The query stops.")
BUDGET_FILE = Limit("a budget file", 1 << 20, "bytes")
BUDGET_LINE = Limit("a line of a budget file", 2000, "characters")
BUDGET_BOUNDS = Limit("the limits in a budget file", 10_000)
COMPARED_TRACES = Limit("the traces in a diff, or side by side", 1000)
COMPARED_LAYERS = Limit("the layers of all the runs in a diff, or side by side", 200_000)
MARKDOWN_REPORT = Limit(
    "a Markdown report",
    60_000,  # GitHub takes 65,536 characters; the rest is for the user's own words
    "bytes",
    "Tables lose their last rows, and say how many. CSV and JSON have them all.",
)
HTML_ROWS = Limit("a table of an HTML report", 5000, "rows", "The rest are left out, and counted.")
EMBEDDED_TRACES = Limit(
    "the traces inside an HTML report", 8_000_000, "bytes", "A trace is left out, with a note."
)
