import pytest

from tests.firmware.costs import instructions


@pytest.mark.parametrize("systick", [False, True])
def test_a_begin_or_end_takes_at_most_40_instructions(tmp_path, systick):
    counts = instructions(tmp_path, systick)
    calls = [count for label, count in counts.items() if "collision" not in label]
    assert len(calls) == 6
    assert all(10 < count <= 40 for count in calls), counts
