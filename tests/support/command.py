"""Runs the `tracecap` command."""

import contextlib
import io
import json
import subprocess
import sys
import time
from dataclasses import dataclass

from tracecap.cli.main import main

TRACECAP = [sys.executable, "-m", "tracecap"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def json(self, status=0):
        assert self.status == status, self.err
        return json.loads(self.out)

    def error(self, status=1):
        """The one message of a clean failure."""
        assert self.status == status, self.out + self.err
        assert self.out == ""
        assert self.err.count("error: ") == 1, self.err
        assert "Traceback" not in self.err
        assert "Unexpected" not in self.err
        assert "Out of memory" not in self.err
        return self.err


def tracecap(*arguments):
    """In this process, which is much quicker than starting another."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            return Outcome(stop.code, out.getvalue(), err.getvalue())
    raise AssertionError("main() did not exit")


def run_process(*arguments, program=TRACECAP, **options):
    command = [*program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


def run_capped(*arguments, cpu_seconds=20, **options):
    """A process that is stopped at 2 GB, or after processor time, which load does not change."""
    caps = {"RLIMIT_DATA": 2 * 10**9, "RLIMIT_CPU": cpu_seconds}
    start = (
        "import resource, runpy\n"
        f"for name, n in {caps}.items(): resource.setrlimit(getattr(resource, name), (n, n))\n"
        "runpy.run_module('tracecap', run_name='__main__')"
    )
    return run_process(*arguments, program=[sys.executable, "-c", start], **options)


@contextlib.contextmanager
def running(*arguments, program=TRACECAP, **options):
    """A process that is killed on leaving, if it has not ended."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*program, *map(str, arguments)], **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
