import numpy as np
import pytest

from driveload.core.features import Feature
from support.driving import features_of
from support.eyes import derived

PHONE = 20, -25


def looking(seconds, rate, at_phone, origin=(0, 0)):
    t = np.arange(seconds * rate + 1) / rate
    x, y = np.random.default_rng(0).normal(origin + np.outer(at_phone(t), PHONE), 1).T
    return t, {"gaze_x": x, "gaze_y": y}


@pytest.mark.parametrize("origin", [(0, 0), (41.3, -17), (-150, 60)])
@pytest.mark.parametrize("rate", [1, 60])
def test_a_glance_is_the_same_wherever_the_trackers_origin_is(rate, origin):
    t, gaze = looking(60, rate, lambda t: (t >= 50) & (t < 53), origin)
    found = derived(t, **gaze)
    assert np.isnan(found["off_road"][:49]).all()
    assert np.flatnonzero(found["off_road"] == 100).tolist() == list(range(500, 530))
    assert found["glance_duration"][529:531] == pytest.approx([3, 0])
    assert set(found["gaze_region"][500:530]) == {2}
    assert np.mean(found["gaze_region"][50:500] == 4) > 0.95
    assert gaze["gaze_x"][-1] - found["gaze_offset_x"][-1] == pytest.approx(origin[0], abs=0.5)
    assert gaze["gaze_y"][-1] - found["gaze_offset_y"][-1] == pytest.approx(origin[1], abs=0.5)


def test_ten_minutes_of_texting_do_not_teach_it_the_phone():
    t, gaze = looking(720, 10, lambda t: (t >= 120) & (t % 3 < 2.05))
    assert derived(t, **gaze)["off_road"][-600:].mean() == pytest.approx(70)


def test_a_driver_who_texts_from_the_start_is_put_right_by_a_short_spell_on_the_road():
    t, gaze = looking(90, 10, lambda t: (t < 60) & (t % 3 < 2.05))
    assert not derived(t, **gaze)["off_road"][750:].any()


def test_nothing_is_learnt_at_the_lights():
    t, gaze = looking(200, 10, lambda t: (t >= 20) & (t < 190))
    off_road = derived(t, **gaze, speed=np.where((t >= 20) & (t < 190), 0, 50))["off_road"]
    assert (off_road[200:1900] == 100).all()
    assert not off_road[1900:].any()


def test_a_tracker_that_slips_is_followed_within_half_a_minute():
    t, gaze = looking(1300, 10, lambda t: t >= 1200)
    off_road = derived(t, **gaze)["off_road"]
    assert not off_road[50:12_000].any()
    assert not off_road[12_300:].any()


def test_a_blink_is_bridged_from_before_the_lid_moved():
    t, gaze = looking(20, 200, lambda t: (t > 10.11) & (t < 10.21))
    gaze["gaze_x"][(t >= 10.21) & (t < 10.5)] = np.nan
    found = derived(t, **gaze)
    assert found["gaze_lost"][102:106].tolist() == pytest.approx([0, 100, 100, 0])
    assert not found["off_road"][103:].any()


@pytest.mark.parametrize("rate", [1, 60])
def test_eyes_out_of_sight_are_lost_and_after_20_s_the_tracker_is(rate):
    t, gaze = looking(60, rate, np.zeros_like)
    gaze["gaze_x"][(t < 5) | (t >= 20)] = np.nan
    found = derived(t, **gaze)
    assert np.isnan(found["gaze_lost"][:50]).all()
    assert found["gaze_lost"][200:400] == pytest.approx(100)
    assert np.isnan(found["gaze_lost"][410:]).all()
    assert np.isnan(found["off_road"][210:]).all()


@pytest.mark.parametrize("rate", [1, 100])
def test_two_regions_looked_at_equally_are_one_bit(rate):
    _, gaze = looking(60, rate, lambda t: (t >= 30) & (t % 4 < 2))
    assert features_of([Feature("gaze_region", "entropy", 20, 10)], gaze, rate)[-1] == 2**16


@pytest.mark.parametrize("rate", [1, 10, 60])
@pytest.mark.parametrize("place", [(0, 0), (1.5, -2), (-20, 11.25)])
def test_a_gaze_that_never_moves_is_never_on_the_road(rate, place):
    t = np.arange(60 * rate + 1) / rate
    found = derived(t, gaze_x=place[0], gaze_y=place[1])
    assert np.isnan(found["off_road"]).all()
    assert np.isnan(found["fixating"][40:]).all()


@pytest.mark.parametrize(("rate", "within"), [(1, 4), (10, 1.8), (60, 1.1)])
@pytest.mark.parametrize("place", [(0, 0), (1.5, -2)])
def test_a_gaze_that_sticks_is_lost_until_it_moves(rate, within, place):
    t, gaze = looking(90, rate, np.zeros_like)
    stuck, since = (t >= 30) & (t < 70), 300 + round(10 * within)
    gaze["gaze_x"][stuck], gaze["gaze_y"][stuck] = place
    found = derived(t, **gaze)
    assert np.isnan(found["off_road"][since:700]).all()
    assert found["gaze_lost"][since:490] == pytest.approx(100)
    assert not found["off_road"][np.r_[50:300, 700:900]].any()
    assert np.isnan(features_of([Feature("gaze_x")], gaze, rate)[since:690]).all()


def test_blinks_that_are_sent_as_the_origin_are_blinks_and_leave_the_mean_alone():
    t, gaze = looking(30, 60, np.zeros_like, origin=(30, 10))
    shut = (t % 3 > 2.43) & (t % 3 < 2.65)
    zeros, gaps = ({name: np.where(shut, lost, own) for name, own in gaze.items()} for lost in (0, np.nan))
    np.testing.assert_equal(derived(t, **zeros), derived(t, **gaps))
    means = features_of([Feature("gaze_x", "mean", 20, 1)], zeros, 60)
    assert (np.nanmin(means), np.nanmax(means)) == pytest.approx((30_000, 30_000), abs=200)


def test_a_slow_tracker_whose_values_are_repeated_in_a_faster_table_is_believed():
    _, gaze = looking(60, 1, np.zeros_like)
    found = derived(np.arange(61 * 50) / 50, **{name: own.repeat(50) for name, own in gaze.items()})
    assert not found["off_road"][50:].any()
