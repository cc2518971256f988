"""Console text and imported files."""

from tracecap.limits.limit import Limit

LINE = Limit(
    "the length of a line",
    64 << 10,
    "bytes",
    "Cut there. If it looks like data, it is reported as unreadable.",
)
DETECTION = Limit(
    "the search for a sign of a file's format",
    32 << 20,
    "bytes",
    "Refused, unless `--from` names the format.",
)
DUMP_DETECTION = Limit(
    "the search for the firmware recorder's ring in a dump of RAM",
    512 << 20,
    "bytes",
    "Refused, unless you give `--from firmware-ram`.",
)
PIPED_INPUT = Limit("an import from a pipe", 1 << 30, "bytes", "Refused. A file has no such limit.")
GZIP_EXPANSION = Limit(
    "how far an imported gzip file unpacks",
    200,
    "times its size",
    "Refused, once it has unpacked to 16 MiB. Unpack it yourself.",
)
JSON_RECORD = Limit("one record of a JSON profile, or all before the first", 16 << 20, "bytes")
JSON_NESTING = Limit("the nesting of JSON", 200, "levels")
JSON_DAMAGE = Limit("places where a JSON profile is not JSON", 10_000)
HELD_EVENTS = Limit("events in a Chrome, Zephelin or ONNX Runtime profile", 2_000_000)
HELD_TEXT = Limit("a profile's different names and arguments together", 128 << 20, "bytes")
DAMAGED_DRAWN = Limit(
    "damaged inferences that are drawn, from hpx or TFLite Micro",
    1000,
    beyond="The rest are only counted. One from hpx weighs more with each 10,000 readings.",
)
TFLM_OPERATORS = Limit(
    "operators in one inference of TFLite Micro",
    16_384,  # four times what its profiler can hold
    beyond="The inference is not recognised as one.",
)
HPX_COUNTERS = Limit(
    "counters in an hpx pass, or columns in its table",
    256,
    beyond="A table is refused. A pass is reported as unreadable.",
)
HPX_ITERATION = Limit(
    "one iteration on the hpx wire",
    4 << 20,
    "bytes",
    "It is lost, and the trace has `hpx.iterations_lost`. So is one with too many layers.",
)
HPX_KEYS = Limit("different keys in one hpx boot", 500, beyond="The rest are not kept as facts.")
HPX_REPORTS = Limit(
    "errors and warnings from hpx's firmware that become issues",
    50,
    beyond="The rest are only in the log's raw bytes, but for each boot's first fatal error.",
)
HPX_FILE = Limit("a table or JSON file from hpx", 16 << 20, "bytes")
HPX_MANIFEST = Limit("files that an hpx bundle lists", 10_000)
SYNAPTIC_LINE = Limit(
    "a SynapticOS console line in the trace",
    500,
    "characters",
    "Cut. The log's raw bytes keep the rest.",
)
SYNAPTIC_WAITING = Limit(
    "SynapticOS runs and console lines that wait for a record",
    50_000,
    beyond="The oldest run is drawn with what is known of it.",
)
SYNAPTIC_MODELS = Limit(
    "models that a SynapticOS run's facts name",
    64,
    beyond="Each inference still names its own.",
)
