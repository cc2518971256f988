"""The summary's one-line facts, as plain text for any format to lay out and escape."""

from tracecap.analysis.summary import ProfilerOverhead, Summary
from tracecap.render import units


def detail_lines(summary: Summary) -> list[tuple[str, str]]:
    """(label, text), for whatever is known."""
    model, memory = summary.model, summary.memory
    operators = [(row.op, row.share_pct) for row in summary.operators if row.op][:3]
    lines = {
        "Operators": ", ".join(f"{op} {units.percent(share)}" for op, share in operators),
        "NPU": _known(("{} utilised", units.percent(summary.npu_utilization_pct))),
        "Profiler": _overhead(summary.profiler),
        "Cycles": _known(
            ("{} in layers", units.count(summary.cycles.total)),
            ("{} clean", units.count(summary.cycles.clean)),
        ),
        "Model": _known(
            ("{} MACs", units.count(model.macs)),
            ("{} parameters", units.count(model.parameters)),
        ),
        "Memory": _known(
            ("peak {}", units.size(memory.peak_bytes)),
            ("arena used {}", units.size(memory.arena_used_bytes)),
            ("arena size {}", units.size(memory.arena_size_bytes)),
        ),
    }
    return [(label, text) for label, text in lines.items() if text]


def _known(*pairs: tuple[str, str]) -> str:
    return ", ".join(form.format(text) for form, text in pairs if text != units.UNKNOWN)


def _overhead(profiler: ProfilerOverhead) -> str:
    if profiler.overhead_pct is None:
        return ""
    plain = f"p50 without it is {units.duration(profiler.uninstrumented_p50_ns)}"
    if profiler.overhead_pct < 0:
        return f"overhead lost in noise ({profiler.overhead_pct:.1f}%): {plain}"
    return f"overhead {profiler.overhead_pct:.1f}%: {plain}"
