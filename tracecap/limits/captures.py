"""Capturing and recording."""

from tracecap.limits.limit import Limit

REPEATS = Limit("the runs of --repeat", 1000)
DEPTH = Limit("an Ara240's frames in flight", 64)
INPUTS = Limit(
    "a model's inputs",
    512 << 20,
    "bytes",
    "Refused. Of a folder, the first files are used, with a note.",
)
LAYER_TABLE = Limit("a --layers table", 32 << 20, "bytes")
NAMES = Limit(
    "the Recorder's distinct inferences, stages and layers",
    100_000,
    beyond="Further ones are drawn as `other`, with their name in `own_name`, and a warning.",
)
THREADS = Limit(
    "the Recorder's thread tracks", 64, beyond="Further threads share the track `other threads`."
)
COUNTERS = Limit(
    "the Recorder's counters", 500, beyond="Further ones are left out, with a warning."
)
OPEN_SPANS = Limit(
    "the Recorder's frames and spans in flight",
    50_000,
    beyond="The oldest are cut short and excluded as `partial`, with a warning.",
)
FLIGHT_MEMORY = Limit(
    "the events that a flight recording holds",
    32 << 20,
    "bytes",
    "A window reaches back no further, which is about 300,000 events.",
)
DROP_REASONS = Limit(
    "a flight recording's reasons for drops", 24, beyond="Further ones are counted as `other`."
)
FIRMWARE_OPEN = Limit(
    "a firmware's spans that are open at once",
    4096,
    beyond="The oldest are taken to have lost their ends, and are `partial`.",
)
FIRMWARE_UNNAMED = Limit(
    "a firmware's records that wait for their names",
    1 << 18,
    beyond="They are drawn with the names that have come so far.",
)
