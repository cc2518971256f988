"""The fuzzing itself runs outside CI. This keeps its targets and seeds in working order."""

import pytest

from tests.fuzz.target import all_targets


@pytest.mark.parametrize("name", all_targets())
def test_each_seed_parses_and_survives_being_cut(name):
    target = all_targets()[name]
    seeds = target.seeds()
    assert seeds
    for seed in seeds:
        assert len(seed) <= target.max_bytes
        target.parse(seed)
        for eighths in range(8):
            target.survive(seed[: len(seed) * eighths // 8])
