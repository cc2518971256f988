"""A run's summary. Every figure is a column of a view in `tracecap/sql`; nothing is computed here.

The field names are the JSON keys: see schemas/summary.schema.json.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracecap.analysis.results import Query, Result, RunViews, build
from tracecap.errors import TracecapError
from tracecap.eventlog.vocabulary import Value
from tracecap.writer.version import TRACE_FORMAT_VERSION


@dataclass(frozen=True)
class Run(Result):
    run_id: str | None
    source: str | None
    device: str | None
    model: str | None
    model_sha256: str | None
    clock_hz: float | None
    time_unit: str


@dataclass(frozen=True)
class Issue(Result):
    code: str
    severity: str
    message: str
    remedy: str | None
    count: int


@dataclass(frozen=True)
class Validity(Result):
    verdict: str
    issues: list[Issue]


@dataclass(frozen=True)
class Inference(Result):
    count: int
    warmup_count: int
    excluded_count: int
    timing: str | None
    extent: str | None
    p50_ns: float | None
    p95_ns: float | None
    p99_ns: float | None
    mean_ns: float | None
    min_ns: int | None
    max_ns: int | None
    p50_ticks: float | None
    p95_ticks: float | None
    p99_ticks: float | None
    fps: float | None


@dataclass(frozen=True)
class Stage(Result):
    name: str
    enclosing: str | None
    timing: str
    count: int
    p50_ns: float | None
    p95_ns: float | None
    p99_ns: float | None
    mean_ns: float | None
    p50_ticks: float | None
    share_pct: float | None
    busy_pct: float | None


@dataclass(frozen=True)
class Layer(Result):
    index: int
    name: str
    op: str | None
    timing: str
    sublayer: bool
    count: int
    p50_ns: float | None
    p95_ns: float | None
    p99_ns: float | None
    mean_ns: float | None
    p50_ticks: float | None
    share_pct: float | None
    cycles: float | None
    macs: int | None


@dataclass(frozen=True)
class Operator(Result):
    op: str | None
    timing: str
    layer_count: int
    per_inference_ns: float | None
    per_inference_ticks: float | None
    share_pct: float | None
    cycles: float | None


@dataclass(frozen=True)
class Part(Result):
    kind: str
    name: str
    enclosing: str | None
    timing: str | None
    mean_ns: float | None
    mean_ticks: float | None
    share_pct: float | None


@dataclass(frozen=True)
class Counter(Result):
    name: str
    unit: str | None
    count: int
    min: float | None
    mean: float | None
    max: float | None
    last: float | None


@dataclass(frozen=True)
class ProfilerOverhead(Result):
    uninstrumented_count: int | None
    uninstrumented_p50_ns: float | None
    overhead_ns: float | None
    overhead_pct: float | None


@dataclass(frozen=True)
class Cycles(Result):
    total: float | None
    clean: float | None


@dataclass(frozen=True)
class Model(Result):
    macs: int | None
    ops: int | None
    parameters: int | None
    size_bytes: int | None


@dataclass(frozen=True)
class Memory(Result):
    arena_used_bytes: int | None
    arena_size_bytes: int | None
    peak_bytes: int | None


@dataclass(frozen=True)
class Binary(Result):
    text: int | None
    data: int | None
    bss: int | None
    reserved: int | None
    total: int | None


@dataclass(frozen=True)
class Deadline(Result):
    misses: int | None
    drops: int


@dataclass(frozen=True)
class Summary(Result):
    trace: str
    run: Run
    validity: Validity
    inference: Inference
    breakdown: list[Part]
    stages: list[Stage]
    npu_utilization_pct: float | None
    unattributed_ns: float | None
    unattributed_ticks: float | None
    layers: list[Layer]
    operators: list[Operator]
    profiler: ProfilerOverhead
    cycles: Cycles
    model: Model
    memory: Memory
    binary: Binary
    deadline: Deadline
    slow_frames: None
    counters: list[Counter]
    facts: dict[str, Value]


def read_summary(query: Query, path: Path, run: int) -> Summary:
    views = RunViews(query, run)
    rows, row, each = views.rows, views.row, views.each
    _check_readable(row("_tracecap_record"), path, run)
    inference, totals = row("tracecap_inference_stats"), row("tracecap_totals")
    return Summary(
        trace=str(path),
        run=build(Run, row("tracecap_run")),
        validity=Validity(row("tracecap_validity")["verdict"], each(Issue, "tracecap_issue_stats")),
        inference=build(Inference, inference),
        breakdown=each(Part, "tracecap_breakdown"),
        stages=each(Stage, "tracecap_stage_stats"),
        npu_utilization_pct=row("tracecap_npu_utilization").get("utilization_pct"),
        unattributed_ns=totals["unattributed_ns"],
        unattributed_ticks=totals["unattributed_ticks"],
        layers=[
            build(
                Layer, found | {"index": found["layer_index"], "sublayer": found["sublayer"] == 1}
            )
            for found in rows("tracecap_layer_stats")
        ],
        operators=each(Operator, "tracecap_operator_stats"),
        profiler=build(ProfilerOverhead, row("tracecap_profiler_overhead")),
        cycles=build(Cycles, totals, "cycles_"),
        model=build(Model, totals, "model_"),
        memory=build(Memory, totals, "memory_"),
        binary=build(Binary, totals, "binary_"),
        deadline=Deadline(misses=None, drops=inference["dropped_count"]),
        slow_frames=None,
        counters=each(Counter, "tracecap_counter_stats"),
        facts={fact["key"]: fact["value"] for fact in rows("tracecap_fact")},
    )


def _check_readable(record: Mapping[str, Any], path: Path, run: int) -> None:
    if not record and run:
        raise TracecapError(f"{path} has no run {run}.", "`tracecap_run` lists its runs.")
    if not record:
        raise TracecapError(
            f"{path} holds no tracecap run: another tool wrote it, or it is cut short or damaged.",
            "`tracecap query` reads any Perfetto trace, and `tracecap convert` rebuilds one.",
        )
    if record["format"] > TRACE_FORMAT_VERSION:
        raise TracecapError(f"{path} was written by a newer tracecap.", "Upgrade tracecap.")
