"""The issues that only a live Apollo capture can raise."""

from tracecap.eventlog.issues import IssueCode

RESET_AGAIN = IssueCode(
    "hpx.reset_again",
    "note",
    "The start of a run was missed, so the board was reset again.",
    "Nothing of the missed run is in the figures. RTT does not miss the start.",
)
UNCHECKED_LINK = IssueCode(
    "hpx.unchecked_link",
    "note",
    "SWO can drop bytes, and hpx's rows have no checksum: a count that lost a digit looks whole.",
    "Use RTT or USB for figures that you depend on.",
)

ALL = (RESET_AGAIN, UNCHECKED_LINK)
