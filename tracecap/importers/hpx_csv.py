"""hpx's profile_results.csv on its own."""

from tracecap.agents.hpx.build import read_build
from tracecap.agents.hpx.bundle_files import SUMMARY
from tracecap.agents.hpx.keys import cpu_clock
from tracecap.agents.hpx.results_table import read_csv_table, results_header
from tracecap.eventlog.sink import Sink
from tracecap.importers.contract import Importer, Request, Sample
from tracecap.importers.hpx_aggregates import check_table, log_aggregates

_MAX_TITLE_LINES = 100


def _recognises(sample: Sample) -> bool:
    lines = sample.text.split("\n", _MAX_TITLE_LINES)[:-1] if sample.is_start else []
    return any(map(results_header, lines))


def _run(request: Request, sink: Sink) -> None:
    build = read_build(request.model, request.elf)
    table = read_csv_table(request.name, request.chunks())
    build.log_facts(sink)
    is_whole = check_table(sink, table, None)
    layers = build.log_model(sink, table.layers, None, is_whole=is_whole)
    log_aggregates(sink, table, layers, cpu_clock(None, request.clock_hz), None, is_whole)
    if request.path.with_name(SUMMARY).exists():
        request.progress.note(
            f"Import the folder {request.path.parent} to get the clock, sizes and validity too."
        )


IMPORTER = Importer(
    "hpx-csv",
    "hpx",
    "the profile_results.csv that `hpx profile` writes; give its rate with --clock-hz",
    _recognises,
    _run,
    options=("clock_hz", "model", "elf"),
)
