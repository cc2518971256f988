"""The one issue that is raised on reading a trace. validity.sql takes its words from here."""

from enum import StrEnum

from tracecap.eventlog.issues import IssueCode

REBUILD = "Copy the trace again, or rebuild it from its log with `tracecap convert`."
TRACE_INCOMPLETE = IssueCode(
    "trace.incomplete",
    "error",
    "The trace file is cut short, or its bytes are not those that were written.",
    REBUILD,
)


class Damage(StrEnum):
    CUT = "is cut short: its end is missing."
    CHANGED = "is damaged: it does not hold what was written."

    def of(self, trace: object) -> str:
        return f"{trace} {self}"


WORDS = {
    "'{code}'": TRACE_INCOMPLETE.code,
    "'{severity}'": TRACE_INCOMPLETE.severity,
    "'{remedy}'": REBUILD,
    "'{cut}'": Damage.CUT.of("The trace"),
    "'{changed}'": Damage.CHANGED.of("The trace"),
}
