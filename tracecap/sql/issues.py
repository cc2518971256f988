"""The one issue that SQL raises, in validity.sql."""

from tracecap.eventlog.issues import IssueCode

TRACE_INCOMPLETE = IssueCode(
    "trace.incomplete",
    "error",
    "The trace file lacks its closing record, or holds less than that record lists.",
    "Copy the trace again, or rebuild it with: tracecap convert RUN.tclog --force",
)
