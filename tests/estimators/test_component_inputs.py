import numpy as np
import pytest

from driveload.core.features import Feature
from driveload.core.records import MISSING
from driveload.estimators.components.inputs import Deviations, cruising_for
from driveload_native.spread_norms import DEVIATION, ENOUGH_SECONDS

FEATURES = [Feature(channel, "spread", 4) for channel in ("steering_angle", "accelerator", "pupil")]
PUPIL = FEATURES[2:]


def shown(cruising, speed=80_000, angle=0, automation=MISSING, lane_keeping=MISSING, moving=True, seconds=1):
    for _ in range(seconds):
        values = cruising.step(np.array([speed, angle, automation, lane_keeping, 1, 1, 1], np.int32), moving)
    return (values != MISSING).tolist()


def run(deviations, values):
    return np.array([deviations.step(np.array([value], np.int32)) for value in values]) / DEVIATION


@pytest.mark.parametrize(
    ("situation", "left"),
    [
        ({"speed": 20_000}, [False, False, True]),
        ({"angle": -90_000}, [False, False, True]),
        ({"automation": 1}, [True, False, True]),
        ({"lane_keeping": 1}, [False, True, True]),
        ({"moving": False}, [False, False, True]),
        ({"speed": MISSING, "angle": MISSING}, [True, True, True]),
    ],
)
def test_windows_that_do_not_show_the_driver_are_hidden_until_they_have_passed(situation, left):
    cruising = cruising_for(FEATURES)
    assert shown(cruising, seconds=5) == [True] * 3
    assert shown(cruising, **situation) == left
    assert shown(cruising, automation=0, lane_keeping=0, seconds=4) == [*left[:2], True]
    assert shown(cruising) == [True] * 3


def test_an_assistant_that_falls_silent_is_taken_to_be_on():
    cruising = cruising_for(FEATURES)
    shown(cruising, lane_keeping=1)
    assert shown(cruising, seconds=20) == [False, True, True]


def test_deviations_are_from_the_earlier_drive_and_a_long_task_does_not_become_normal():
    earlier, before = (
        Deviations(PUPIL, [1], {"other": [1, 2, 4]}),
        np.random.default_rng(0).normal(2e6, 200, 400).round(),
    )
    run(earlier, before)
    assert earlier.known["other"] == [1, 2, 4]
    later = Deviations(PUPIL, [1], earlier.known)
    from_norm, from_recent = run(later, [2_000_600] * 900).T
    assert from_norm == pytest.approx((2_000_600 - before.mean()) / before.std(), abs=0.03)
    assert from_recent[0] > 2.5
    assert from_recent[-1] < 0.1
    assert run(later, [2_000_600] * 900)[-1, 0] < 1  # after half an hour it is taken in


def test_a_norm_begins_missing_has_a_floor_and_matures():
    deviations = Deviations(PUPIL, [100], {})
    assert (run(deviations, [5000] * 10) == MISSING / DEVIATION).all()
    run(deviations, [5000] * (ENOUGH_SECONDS // 2 - 10) + [MISSING] * 50 + [5000])
    assert deviations.maturity == pytest.approx(0.5, abs=0.01)
    assert run(deviations, [5000] * ENOUGH_SECONDS + [5200])[-1, 0] == 2


def test_days_of_extreme_values_do_not_overflow():
    deviations = Deviations(PUPIL, [1], {})
    found = run(deviations, [2**31 - 1, -(2**31) + 1] * 15_000)
    assert found[-2:, 0] == pytest.approx([1, -1], abs=0.01)
    assert Deviations(PUPIL, [1], deviations.known).known == deviations.known


@pytest.mark.parametrize(
    "sums", [None, "text", [1, 2], [1.0, 2, 4], [-5, 0, 0], [9, 2**80, 0], [9, 0, -1], [2**70] * 3]
)
def test_a_damaged_norm_counts_as_none(sums):
    deviations = Deviations(PUPIL, [1], {PUPIL[0].key: sums})
    run(deviations, [7])
    assert deviations.known == {PUPIL[0].key: [1, 7, 49]}
