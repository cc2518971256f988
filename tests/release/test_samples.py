import re

import pytest

from tests.release import samples
from tests.support.logs import load, rows

LISTED = re.findall(r"`([\w-]+\.pftrace)`", (samples.SAMPLES / "README.md").read_text())


def check(folder):
    assert sorted(path.name for path in folder.glob("*.pftrace")) == sorted(LISTED)
    for name in LISTED:
        trace = load(folder / name)
        origins = rows(trace, "SELECT value FROM tracecap_fact WHERE key = 'label.origin'")
        assert origins == [(name.partition("-")[0],)] * len(trace.runs())
        assert trace.summary().inference.count >= 10
        assert (folder / name).stat().st_size < 250_000
        paths = "SELECT string_value FROM args WHERE string_value GLOB '*/[a-z][a-z][a-z]*/*'"
        assert [text for (text,) in rows(trace, paths) if re.search(r"(^|[ \"'])/\w", text)] == []


def test_the_samples_are_valid_small_and_say_what_they_are():
    check(samples.SAMPLES)
    assert {load(samples.SAMPLES / name).summary().validity.verdict for name in LISTED} == {"valid"}


@pytest.mark.long
def test_their_script_works(tmp_path):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("edgefirst_ara2")
    samples.main(tmp_path / "made")
    check(tmp_path / "made")
