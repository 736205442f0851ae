import numpy as np
import pytest

from support.eyes import derived


def times(rate):
    return np.arange(30 * rate + 1) / rate


def tremor(t):
    """A step of the channel, without which a pupil is taken to be frozen."""
    return np.arange(len(t)) % 2 / 1000


@pytest.mark.parametrize("eye", ["pupil_left", "pupil_right"])
@pytest.mark.parametrize("rate", [1, 30, 500])
def test_losing_either_eye_makes_no_jump(rate, eye):
    t = times(rate)
    eyes = {"pupil_left": 3.6 + t / 100, "pupil_right": 4.4 + t / 100}
    eyes[eye][(t > 10) & (t < 20)] = np.nan
    assert derived(t, **eyes)["pupil"][10:] == pytest.approx(4 + np.arange(10, 301) / 1000, abs=0.012)


@pytest.mark.parametrize("rate", [30, 60, 1200])
def test_a_blink_leaves_no_mark(rate):
    t = times(rate)
    size = np.interp(t % 3.01, [2, 2.06, 2.3, 2.42], [4, 2, 2, 4]) - tremor(t)
    assert derived(t, pupil_left=np.where(size > 2, size, np.nan))["pupil"][10:] == pytest.approx(4, abs=0.01)


def test_a_real_change_comes_through_in_a_quarter_of_a_second_despite_stray_losses():
    t = times(200)
    size = np.where(t < 10.05, 3.0, 5.0) + tremor(t)
    size[::7] = np.nan
    pupil = derived(t, pupil_right=size)["pupil"]
    assert pupil[10:101] == pytest.approx(3, abs=0.002)
    assert pupil[103:] == pytest.approx(5, abs=0.002)


@pytest.mark.parametrize("rate", [1, 60])
def test_eyes_that_stay_lost_are_missing(rate):
    t = times(rate)
    pupil = derived(t, pupil_left=np.where(t < 10, 4 + tremor(t), 0))["pupil"]
    assert pupil[10:110] == pytest.approx(4, abs=0.002)
    assert np.isnan(pupil[112:]).all()


@pytest.mark.parametrize(("rate", "within"), [(1, 12), (60, 4)])
def test_a_pupil_that_sticks_is_missing(rate, within):
    t = times(rate)
    pupil = derived(t, pupil_left=np.where(t < 10, 4 + tremor(t), 4))["pupil"]
    assert np.isfinite(pupil[10:100]).all()
    assert np.isnan(pupil[100 + 10 * within :]).all()
