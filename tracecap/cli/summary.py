"""`tracecap summary`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tracecap.cli import reporting
from tracecap.cli.options import EXIT_INVALID, TraceProcessor

if TYPE_CHECKING:
    from tracecap.analysis.diffing.result import Gate
    from tracecap.analysis.summary import Summary

ReportForm = Annotated[
    Literal["table", "json", "csv", "markdown", "html"],
    typer.Option("--format", help="The output's form."),
]
Budget = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A TOML file of limits. Exit 3 unless all of them hold."),
]


def summary(
    traces: Annotated[
        list[Path],
        typer.Argument(metavar="TRACE...", help="Traces, their logs, or folders of them."),
    ],
    deadline: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Count the frames that took longer, such as 33ms."),
    ] = None,
    budget: Budget = None,
    form: ReportForm = "table",
    trace_processor: TraceProcessor = None,
) -> None:
    """Show latency, where the time goes, the top layers and the verdict.

    Several runs are set side by side, with the best of each row marked.
    """
    if deadline is not None:
        from tracecap.text.durations import parse_duration_ns

        parse_duration_ns(deadline, "--deadline")  # before a long load, not after it
    show_summaries(traces, form, trace_processor, budget, deadline)


def show_summaries(
    traces: list[Path],
    form: str,
    trace_processor: Path | None,
    budget: Path | None = None,
    deadline: str | None = None,
) -> None:
    runs, gates = _read(traces, form, trace_processor, budget, deadline)
    summaries = [run.summary for run in runs]
    if form in reporting.FORMS:
        reporting.print_summaries(form, runs, gates)
    elif form == "json":
        from tracecap.render.json_text import to_json

        results = [
            one.to_dict() | ({"gate": gate.to_dict()} if gate else {})
            for one, gate in zip(summaries, gates, strict=True)
        ]
        print(
            to_json(
                results if len(results) > 1 or summaries[0].trace != str(traces[0]) else results[0]
            )
        )
    else:
        _print_table(summaries, gates)
    exit_unless_passed(gates, explain=form != "table")


def exit_unless_passed(gates: "Sequence[Gate | None]", explain: bool) -> None:
    """With `explain`, the reasons go to stderr: stdout is a report that a CI log does not show."""
    failed = [gate for gate in gates if gate and not gate.passed]
    if failed and explain:
        from tracecap.cli.terminal import say
        from tracecap.render.diff_lines import gate_lines
        from tracecap.render.escaping import for_terminal

        lines = [line for gate in failed for line in gate_lines(gate) if line[0] != "passed"]
        say("\n".join(f"gate {outcome}: {for_terminal(text)}" for outcome, text in lines[:20]))
    if failed:
        raise typer.Exit(EXIT_INVALID)


def _read(
    paths: list[Path],
    form: str,
    trace_processor: Path | None,
    budget: Path | None,
    deadline: str | None,
) -> "tuple[list[reporting.Gathered], list[Gate | None]]":
    from tracecap.cli.terminal import TerminalProgress
    from tracecap.pipeline.opening import open_trace, traces_in

    if budget:
        from tracecap.analysis.budget.limits import read_budget
        from tracecap.analysis.diffing.compare import check_run
        from tracecap.analysis.diffing.samples import read_figures

        limits = read_budget(budget)
    files = [
        file for path in paths for file in (traces_in(path) if os.path.isdir(path) else [path])
    ]
    runs, gates = [], []
    with TerminalProgress() as progress:
        for file in files:
            with open_trace(file, trace_processor=trace_processor, progress=progress) as trace:
                progress.step("Running the SQL")
                for number in trace.runs() or [0]:
                    runs.append(run := reporting.gather(trace, form, number, deadline))
                    figures = read_figures(trace, run.summary, number) if budget else None
                    gates.append(check_run(figures, limits) if figures else None)
    return runs, gates


def _print_table(summaries: "list[Summary]", gates: "list[Gate | None]") -> None:
    from rich.console import Console

    console = Console(highlight=False)
    if len(summaries) == 1:
        from tracecap.render.summary_screen import print_summary

        print_summary(summaries[0], console)
    else:
        from tracecap.render.side_by_side_screen import print_side_by_side

        print_side_by_side(summaries, console)
    for one, gate in zip(summaries, gates, strict=True):
        if gate:
            from tracecap.render.diff_screen import print_gate

            print_gate(gate, console, one.trace if len(gates) > 1 else "")
