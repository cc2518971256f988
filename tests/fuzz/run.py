"""Fuzzes one parser with atheris: python -m tests.fuzz.run TARGET FOLDER [-runs=N ...]

FOLDER keeps the corpus and the findings, so a later run goes on from there. The other arguments go
to libFuzzer; the path of a finding among them runs just that input. --no-compares doubles the speed
on text, where the values that Python compares are no help to the fuzzer.
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
from atheris.import_hook import HookManager

DEFAULTS = ["-runs=1000000", "-timeout=30", "-rss_limit_mb=2000", "-print_final_stats=1"]
MEMORY_DISK = "/dev/shm" if os.path.isdir("/dev/shm") else None


def prepare(name, folder):
    """The target, with all that it imports on first use loaded, and so instrumented."""
    from tests.fuzz.target import all_targets

    targets = all_targets()
    if name not in targets:
        sys.exit(f"{__doc__}\nThe targets: {', '.join(targets)}")
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(targets[name].seeds()):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
        targets[name].parse(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in targets[name].words)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in escaped))
    return targets[name]


def main(name="", folder=".", *more):
    folder = Path(folder).resolve() / name
    inputs = [os.path.abspath(word) for word in more if not word.startswith("-")]
    flags = [word for word in more if word.startswith("-") and word != "--no-compares"]
    sys.path[0] = os.getcwd()
    os.chdir(tempfile.mkdtemp(prefix="tracecap-fuzz-", dir=MEMORY_DISK))
    with HookManager({"tracecap"}, set(), False, trace_dataflow="--no-compares" not in more):
        target = prepare(name, folder)
    warnings.simplefilter("error", RuntimeWarning)  # how numpy tells of an overflow
    own = [f"-max_len={target.max_bytes}", f"-artifact_prefix={folder}/"]
    own += [f"-dict={folder / 'words'}"] if target.words else []
    own += ["-runs=1"] if inputs else [str(folder / "corpus")]
    atheris.Setup([sys.argv[0], *DEFAULTS, *own, *flags, *inputs], target.survive)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
