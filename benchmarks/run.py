"""Runs the benchmarks and prints a Markdown table: python -m benchmarks.run [PART OF A NAME ...]

A benchmark is a function `bench_NAME(folder)` in any module here that yields `Finding`s.
"""

import importlib
import sys
import tempfile
from pathlib import Path


def benchmarks():
    for path in sorted(Path(__file__).parent.glob("*.py")):
        for name, value in vars(importlib.import_module(f"benchmarks.{path.stem}")).items():
            if name.startswith("bench_"):
                yield f"{path.stem}.{name.removeprefix('bench_')}", value


def main(wanted):
    print("| Work | Measured | Target | Met |\n|---|---|---|---|")
    for name, benchmark in benchmarks():
        if not wanted or any(part in name for part in wanted):
            with tempfile.TemporaryDirectory(prefix="tracecap-bench-") as folder:
                for found in benchmark(Path(folder)):
                    met = {True: "yes", False: "**no**", None: ""}[found.met]
                    print(
                        f"| {found.work} | {found.measured} | {found.target} | {met} |", flush=True
                    )


if __name__ == "__main__":
    main(sys.argv[1:])
