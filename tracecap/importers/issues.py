"""The issues that importing another tool's profile can raise."""

from tracecap.eventlog.issues import IssueCode

MODEL_MISMATCH = IssueCode(
    "import.model_mismatch",
    "error",
    "--model is not the model that ran, so its MACs and hash are not used.",
    "Name the model that was profiled.",
)
MODEL_UNMATCHED = IssueCode(
    "import.model_unmatched",
    "warning",
    "No layer can be matched to an operator of --model, so its MACs and hash are not used.",
    "Name the model that was profiled. If it is that one, the runtime renamed every layer.",
)
COSTS_PARTIAL = IssueCode(
    "import.costs_partial",
    "note",
    "Some of the model's MACs cannot be counted, or cannot be given to a layer.",
    "Read the MACs with that in mind.",
)
CUT_SHORT = IssueCode(
    "import.cut_short",
    "warning",
    "The file ends early. What is whole was imported.",
    "Copy the file again, or let the program that writes it finish.",
)
RECORDS_UNREADABLE = IssueCode(
    "import.records_unreadable",
    "warning",
    "Records of a JSON file lack a usable name, time or length, and are not drawn.",
    "Export the file again, and do not edit it.",
)
EVENTS_UNPAIRED = IssueCode(
    "import.events_unpaired",
    "warning",
    "A trace has end events that nothing began, so it has lost events.",
    "Record again, with a larger buffer.",
)
EVENTS_LEFT_OUT = IssueCode(
    "import.events_left_out",
    "note",
    "A trace has kinds of event that tracecap does not draw, such as flows and samples.",
    "To see them, give the file itself to ui.perfetto.dev.",
)
NO_INFERENCE = IssueCode(
    "import.no_inference",
    "note",
    "Nothing says which of a trace's slices are inferences.",
    "Import it with --inference NAME.",
)
EVENT_CAP = IssueCode(
    "import.event_cap",
    "warning",
    "ONNX Runtime stopped recording at its cap of 1,000,000 events, so later runs are missing.",
    "Profile fewer runs, or use `tracecap capture MODEL.onnx`, which has no such cap.",
)
