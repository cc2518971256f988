"""Holds figures to their limits. Nothing passes by default: what cannot be checked fails."""

import fnmatch
from collections.abc import Iterator, Sequence

from tracecap.analysis.budget.limits import RELATIVE, Limit
from tracecap.analysis.diffing.changes import Changes
from tracecap.analysis.diffing.result import Change, Check, Gate, Outcome
from tracecap.analysis.summary import Summary


def check_limits(
    limits: Sequence[Limit], changes: Changes, runs: Sequence[Summary], obstacle: str = ""
) -> Gate:
    """`obstacle` is why the two sides' totals cannot be compared, if they cannot."""
    checks = [
        Check("validity", "not invalid", "invalid", f"{run.trace}: {issues[0].message}")
        for run in runs
        if (issues := run.validity.issues) and run.validity.verdict == "invalid"
    ]
    for limit in limits:
        checks += _checks(limit, changes, obstacle)
    return Gate(all(check.outcome == "passed" for check in checks), checks)


def _checks(limit: Limit, changes: Changes, obstacle: str) -> Iterator[Check]:
    def is_known(change: Change) -> bool:
        return change.new is not None and (limit.unit != RELATIVE or change.base is not None)

    if limit.unit == RELATIVE and not changes.has_base:
        reason = "A limit on a change needs a baseline: use this budget with `tracecap diff`."
        yield Check(limit.metric, limit.text, "missing", reason)
        return
    chosen = _chosen(limit, changes)
    # A layer that was added or removed has no change; it fails a limit only if it is all there is.
    known = [(name, change) for name, change in chosen if is_known(change) or change.verdict]
    if not known:
        if not limit.where_known:
            lacking = "base" if any(change.new is not None for _, change in chosen) else "new"
            whose = f"The {lacking} side" if changes.has_base else "The run"
            what = "cycle count for it" if chosen and limit.unit == "cycles" else "such figure"
            hint = " It needs `summary --deadline`." * (limit.metric == "deadline.misses")
            yield Check(limit.metric, limit.text, "missing", f"{whose} has no {what}.{hint}")
        return
    found = [Check(name, limit.text, *_judged(limit, one, obstacle)) for name, one in known]
    if failures := [check for check in found if check.outcome != "passed"]:
        yield from failures
    elif len(found) == 1:
        yield found[0]
    else:
        yield Check(limit.metric, limit.text, "passed", f"All {len(found):,} are within it.")


def _chosen(limit: Limit, changes: Changes) -> list[tuple[str, Change]]:
    """What goes by the limit's name, or else matches it as a pattern, with a name to report."""
    if limit.section == "layers":
        rows = [
            (
                {layer.base, layer.new, f"#{layer.new_index}"} - {None, "#None"},
                f"layers.{layer.name}" + (f" (#{layer.new_index})" if layer.new else ""),
                cycles if limit.unit == "cycles" else time,
            )
            for layer, time, cycles in changes.layers
        ]
    else:
        prefix = limit.metric.removesuffix(limit.name)
        rows = [({one.name}, prefix + one.name, one) for one in getattr(changes, limit.section)]
    exact = [(label, change) for names, label, change in rows if limit.name in names]
    return exact or [
        (label, change)
        for names, label, change in rows
        if any(fnmatch.fnmatchcase(str(name), limit.name.replace("[", "[[]")) for name in names)
    ]


def _judged(limit: Limit, change: Change, obstacle: str) -> tuple[Outcome, str]:
    if change.timing == "estimated":
        return "inconclusive", "It is an estimate, not a measurement."
    if limit.unit != RELATIVE:
        return _by_value(limit, change)
    if change.basis is None:
        return "inconclusive", obstacle
    if change.basis != "threshold" and change.low_pct is None and change.base:
        return "inconclusive", "There are too few samples to tell."
    return _by_change(limit, change)


def _by_value(limit: Limit, change: Change) -> tuple[Outcome, str]:
    if change.unit != limit.unit or change.new is None:
        return "missing", f"The run has it only in {change.unit}, which the limit is not."
    within = change.new >= limit.amount if limit.is_floor else change.new <= limit.amount
    shown = f"{change.new / limit.scale:,.3f}".rstrip("0").rstrip(".")
    value = f"{shown} {limit.written_unit}".strip()
    if within:
        return "passed", f"It is {value}."
    return "failed", f"It is {value}, {'under' if limit.is_floor else 'over'} the limit."


def _by_change(limit: Limit, change: Change) -> tuple[Outcome, str]:
    if change.delta_pct is None:
        grew = bool(change.new) and not limit.is_floor
        return "failed" if grew else "passed", f"It went from 0 to {change.new:,g}."
    worse = -1 if limit.is_floor else 1
    ends = [end for end in (change.low_pct, change.high_pct) if end is not None]
    interval = f" [{ends[0]:+.1f}, {ends[1]:+.1f}]" if ends else ""
    text = f"It changed by {change.delta_pct:+.1f}%{interval}"
    at_best, at_worst = (
        pick(worse * end for end in ends or [change.delta_pct]) for pick in (min, max)
    )
    if round(worse * change.delta_pct, 9) > limit.amount:
        if at_best > 0:
            return "failed", f"{text}, past the limit."
    # A pass is a promise, so the interval must at least rule out twice the limit.
    elif at_worst <= max(2 * limit.amount, limit.amount + 1):
        return "passed", f"{text}."
    return "inconclusive", f"{text}: too noisy to hold to this limit. Capture more runs."
