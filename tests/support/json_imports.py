"""Imports a file as a user would, and reads the trace back."""

import json
from pathlib import Path

from tests.support.command import tracecap
from tests.support.logs import load


def saved(content, name="profile.json"):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def imported(path, *options, status=0):
    done = tracecap("import", path, "-o", "run.pftrace", "--force", "--no-summary", *options)
    assert done.status == status, done.err
    return load("run.pftrace")


def refusal(path, *options, status=1):
    return tracecap("import", path, "--no-summary", *options).error(status)
