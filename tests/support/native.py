"""A program to give to --trace-processor."""

import sys
from pathlib import Path

from tests.support.programs import ROOT


def program(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)
    return name


def native_shell():
    standin = ROOT / "tests" / "standins" / "trace_processor_shell.py"
    return program("shell", f'exec "{sys.executable}" "{standin}" "$@"')
