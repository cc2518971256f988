"""What a release promised still holds, and what it wrote still opens, whole."""

import shutil

import pytest

from tests.release.interface import RELEASES, promises
from tests.support.command import tracecap
from tests.support.logs import issue_codes, load, rows
from tracecap import __version__

VERSIONS = sorted(folder.name for folder in RELEASES.iterdir())
US = 1000


@pytest.fixture(params=VERSIONS)
def _release(request, tmp_path):
    shutil.copytree(RELEASES / request.param, tmp_path, dirs_exist_ok=True)


def test_every_promise_is_kept():
    assert __version__ in VERSIONS, "Run: python -m tests.release.freeze"
    today = promises()
    for version in VERSIONS:
        then = (RELEASES / version / "interface.txt").read_text(encoding="utf-8").splitlines()
        assert {line.split()[0] for line in then} >= {"command", "json", "sql", "python"}
        assert [line for line in then if line not in today] == [], f"promised in {version}"


@pytest.mark.usefixtures("_release")
@pytest.mark.parametrize("name", ["run.tclog", "run.pftrace", "bug.zip"])
def test_a_run_opens_whole(name):
    trace = load(name)
    slices = "SELECT name, ts, dur, timing FROM tracecap_{} WHERE frame = {} ORDER BY ts"
    for frame in range(3):
        at = 4000 * US * frame
        found = [
            rows(trace, slices.format(view, frame)) for view in ("inference", "stage", "layer")
        ]
        assert found == [
            [("inference", at, (1000 + 100 * frame) * US, "measured")],
            [
                ("preprocess", at, 100 * US, "placed"),
                ("npu.compute", at + 200 * US, 400 * US, "placed"),
            ],
            [
                ("conv0 µ", at + 200 * US, 100 * US, "estimated"),
                ("conv1 µ", at + 300 * US, 300 * US, "estimated"),
            ],
        ]
    assert rows(trace, "SELECT name, ts, value FROM tracecap_counter") == [
        ("depth", 5000 * US, 2.5)
    ]
    mark = "SELECT ts, extract_arg(arg_set_id, 'debug.note') FROM slice WHERE name = 'mark'"
    assert rows(trace, mark) == [(6000 * US, "kept")]
    assert ("made-up net",) in rows(trace, "SELECT value FROM tracecap_fact")
    assert (trace.summary().inference.p50_ns, issue_codes(trace)) == (1100 * US, ["log.stalled"])


@pytest.mark.usefixtures("_release")
def test_a_bundle_gives_back_its_raw_bytes_and_a_redacted_one_its_figures():
    records = tracecap("inspect", "bug.zip", "--format", "json").json()
    assert [record["bytes"] for record in records if record["record"] == "raw"] == [7]
    summary = load("redacted.zip").summary()
    assert (summary.inference.count, summary.inference.p50_ns) == (3, 1100 * US)


@pytest.mark.usefixtures("_release")
def test_a_diffs_trace_holds_both_runs():
    stats = rows(load("diff.pftrace"), "SELECT run, count, p50_ns FROM tracecap_inference_stats")
    assert sorted(stats) == [(0, 3, 1100 * US), (1, 3, 1100 * US)]


@pytest.mark.usefixtures("_release")
@pytest.mark.parametrize("name", ["flight.tclog", "flight.pftrace"])
def test_a_flight_recording_counts_every_frame_and_keeps_its_window(name):
    trace = load(name)
    frames = [frame for (frame,) in rows(trace, "SELECT frame FROM tracecap_inference")]
    assert 50 in frames
    assert 25 not in frames
    assert (trace.summary().inference.count, trace.summary().validity.verdict) == (100, "valid")


@pytest.mark.usefixtures("_release")
def test_firmware_in_the_field_is_still_understood():
    layers = rows(load("wire.bin"), "SELECT dur FROM tracecap_layer ORDER BY ts")
    assert [dur for (dur,) in layers] == [100, 50, 200, 50, 300, 50]
