"""Records where a neural-network inference spends its time, as one Perfetto trace."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracecap.analysis.diffing.result import Diff
    from tracecap.analysis.summary import Summary
    from tracecap.analysis.trace import Trace
    from tracecap.errors import TracecapError
    from tracecap.flight.settings import Flight
    from tracecap.pipeline.diffing import diff
    from tracecap.pipeline.opening import open_trace
    from tracecap.pipeline.recorder.recorder import Recorder
    from tracecap.pipeline.recorder.spans import Frame, Span
    from tracecap.version import __version__

__all__ = [
    "Diff",
    "Flight",
    "Frame",
    "Recorder",
    "Span",
    "Summary",
    "Trace",
    "TracecapError",
    "__version__",
    "diff",
    "open_trace",
]

# Imported on first use: the command line must start fast, and recording must not need the engine.
_HOMES = {
    "Diff": "analysis.diffing.result",
    "Flight": "flight.settings",
    "Frame": "pipeline.recorder.spans",
    "Recorder": "pipeline.recorder.recorder",
    "Span": "pipeline.recorder.spans",
    "Summary": "analysis.summary",
    "Trace": "analysis.trace",
    "TracecapError": "errors",
    "__version__": "version",
    "diff": "pipeline.diffing",
    "open_trace": "pipeline.opening",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tracecap' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tracecap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
