"""Logs, timelines and bundles."""

from tracecap.limits.limit import Limit

_SKIPPED = "The chunk is skipped, and `log.damaged` says why. tracecap never writes such a chunk."
_MERGED = "The rest keep their times but share one name, and the trace has `log.limit`."
_LEFT_OUT = "The rest are left out of the trace, which has `log.limit`."

TEXT = Limit("the length of a name or text in a log", 16_384, "characters", "Cut, to end in `…`.")
CHUNK_SIZE = Limit("the size of a log's chunk", 16 << 20, "bytes", _SKIPPED)
CHUNK_RECORDS = Limit("events, or records of any other kind, in a chunk", 65_536, beyond=_SKIPPED)
CHUNK_ARGUMENTS = Limit("arguments in a chunk", 1 << 20, beyond=_SKIPPED)
EVENT_ARGUMENTS = Limit(
    "the size of one event's arguments",
    4 << 20,
    "bytes",
    "The last are left out of the log, which has `log.limit`.",
)
SHARED_ARGUMENTS = Limit("arguments that all events of one name share", 64, beyond=_LEFT_OUT)

NAMES = Limit("different layers, stages and other named slices in a run", 200_000, beyond=_MERGED)
TRACKS = Limit("tracks in a run", 20_000, beyond=_MERGED)
NAME_TEXT = Limit("the size of a run's different names together", 64 << 20, "bytes", _MERGED)
CLOCKS = Limit(
    "clocks in a run, where each reboot is a new one",
    100_000,
    beyond="Events on the rest are left out of the trace, which has `log.limit`.",
)
FACTS = Limit("different facts about a run", 10_000, beyond=_LEFT_OUT)
FACT_TEXT = Limit("the size of a run's facts together", 8_000_000, "characters", _LEFT_OUT)
LANES = Limit(
    "slices that overlap without nesting, over all tracks",
    20_000,  # each lane is a Perfetto track, and loading takes time with the square of those
    beyond=_LEFT_OUT,
)
NESTING = Limit(
    "the nesting of slices",
    200,  # the trace processor drops slices that are much deeper
    "levels",
    "Deeper ones go on a lane of their own. Those with no measured start are left out, and the"
    " trace has `log.limit`.",
)
WAITING = Limit(
    "events that wait for the span around them to end",
    400_000,
    beyond="The oldest are drawn beside that span, not inside it. Their times do not change.",
)
OPEN_SPANS = Limit(
    "spans that are open at once",
    100_000,
    beyond="The oldest are drawn only if they end, and the trace has `log.limit`.",
)
DAMAGED_PLACES = Limit(
    "damaged places in a log that are drawn one by one",
    200,
    beyond="The rest share one issue. Every intact chunk still converts.",
)

BUNDLE_MANIFEST = Limit("the size of a bundle's manifest", 1 << 20, "bytes")
BUNDLE_MEMBER = Limit(
    "the unpacked size of a file in a bundle",
    256 << 20,
    "bytes",
    "Refused, unless it is at most 100 times the size of the zip.",
)
