import numpy as np
import pytest

from driveload_tools.study.folds import group_folds, seeded_group_folds, splits_of

DRIVERS = np.array([4, 4, 0, 7, 2, 0, 9, 7, 4, 5])


@pytest.mark.parametrize("folds", [2, 3, 20])
def test_no_driver_is_on_both_sides_and_each_row_is_held_out_once(folds):
    ways = (
        group_folds(DRIVERS, folds),
        group_folds(DRIVERS, folds, np.random.default_rng(1)),
        seeded_group_folds(DRIVERS, folds, 1),
    )
    for splits in map(splits_of, ways):
        assert len(splits) == min(folds, 6)
        assert all(set(DRIVERS[training]).isdisjoint(DRIVERS[held_out]) for training, held_out in splits)
        assert (sum(held_out for _, held_out in splits) == 1).all()
