"""The level from scripted posteriors, and the gate's policy from scripted odds and manoeuvres."""

import math
from itertools import groupby

import pytest

from driveload.core.gate import CAUTIONS, MANOEUVRES, OPEN_REASONS, GateSettings
from driveload.core.messages import MESSAGE
from driveload.core.records import SECOND, TICK
from driveload.estimators.gate import BLIND_WAIT, gate_with, shortest_headway
from driveload.estimators.workload import WorkloadEstimator
from driveload_native.gate import MESSAGE_S, Moment
from support.driving import CHANNELS, STARTER

MODEL = STARTER.model("workload", "paper")
LOW_BELOW, HIGH_FROM = MODEL.arrays["thresholds"].reshape(-1, 2)[0].tolist()
LOW, BETWEEN, HIGH = LOW_BELOW - 1, (LOW_BELOW + HIGH_FROM) // 2, HIGH_FROM

LONGEST_WAIT, USUAL_WAIT, LOW_CALM = 180 * SECOND, 12 * SECOND, 3 * SECOND
CALM, BUSY = 0.01, 100  # odds of high workload, over the model's threshold
PRIORITIES = "high", "normal", "low"
NOTHING_GOES = dict.fromkeys(PRIORITIES)


def spells(values):
    return [(value, len(list(ticks))) for value, ticks in groupby(values)]


def workloads(posteriors):
    estimator = WorkloadEstimator([MODEL], CHANNELS, MODEL.features)
    published = []
    for tick, p_high in enumerate(posteriors):
        estimator.level.update(tick * TICK, p_high, 0b11, 0b11, 0b11, False)
        published.append(estimator.published())
    return published


@pytest.mark.parametrize(
    ("posteriors", "expected"),
    [
        ([LOW] * 20 + [BETWEEN, LOW] * 20, [("low", 50)]),
        ([LOW] * 20 + [HIGH] + [BETWEEN] * 39, [("low", 10), ("high", 40)]),
        ([HIGH] * 20 + ([LOW] * 19 + [BETWEEN]) * 2, [("high", 50)]),
        ([HIGH] * 20 + [LOW] * 40, [("high", 30), ("low", 20)]),
        ([BETWEEN] * 60, [("high", 50)]),
    ],
    ids=["low holds", "high comes at once", "brief calm", "lasting calm", "doubt starts high"],
)
def test_the_level_has_hysteresis(posteriors, expected):
    assert spells(workload["level"] for workload in workloads(posteriors)) == [("unknown", 10), *expected]


def test_p_high_is_never_published_as_certain():
    assert [workload["p_high"] for workload in workloads([1] * 11 + [2**30 - 1])[-2:]] == [0.0001, 0.9999]


class Car:
    """A gate that has been open for a while, and is then told one stretch after another."""

    def __init__(self, caution="balanced", **settings):
        self.now = Moment()
        self.now.sees_controls = True
        self.gate = gate_with(GateSettings(CAUTIONS[caution], **settings))
        self.go(30)

    def go(self, seconds, odds=CALM, motion="moving", manoeuvre=None, objection=None, junction_s=None, route=None):
        """The spells of reasons, in ticks. `began` is left with the seconds until each priority first had room."""
        now, (metres, give_way) = self.now, route or (None, None)
        now.has_level, now.over_lower, now.over_upper = odds is not None, odds or 0, odds or 0
        now.motion, now.manoeuvre, now.objection, now.give_way = motion, manoeuvre, objection, give_way
        now.junction_s, now.junction_m = (math.inf if each is None else each for each in (junction_s, metres))
        reasons, self.began = [], dict(NOTHING_GOES)
        for tick in range(round(seconds * 10)):
            now.standing_ticks = (now.standing_ticks + 1) * (motion in ("standing", "parked"))
            self.gate.update(now)
            reasons.append(self.gate.reason)
            now.t += TICK
            for priority in PRIORITIES:
                if self.began[priority] is None and self.gate.room_for(priority) is not None:
                    self.began[priority] = tick / 10
        return spells(reasons)

    def reasons(self, *args, **told):
        return [reason for reason, _ in self.go(*args, **told)]

    def wait(self, *args, **told):
        """Of a normal message, in seconds."""
        self.go(*args, **told)
        return self.began["normal"]


def route(junction_m, give_way):
    return junction_m, give_way


def test_the_gate_speaks_for_the_ordinary_message():
    assert MESSAGE.duration == MESSAGE_S


def test_a_gate_refuses_none_for_a_moment():
    with pytest.raises(TypeError, match="needs a Moment"):
        gate_with(GateSettings()).update(None)


FIRM = {
    "no_evidence": {"odds": None},
    "distracted": {"objection": "distracted"},
    **{name: {"manoeuvre": name} for name in MANOEUVRES},
}


@pytest.mark.parametrize("reason", FIRM)
def test_the_gate_closes_at_once_and_opens_only_after_settling(reason):
    car = Car(settling_s=2)
    assert car.go(0.1, **FIRM[reason]) == [(reason, 1)]
    assert reason not in OPEN_REASONS
    assert car.go(3) == [("settling", 20), ("low_workload", 10)]


def test_high_workload_closes_at_once_and_needs_no_settling():
    car = Car(settling_s=2)
    assert car.go(1, BUSY) == [("high_workload", 10)]
    assert car.wait(5) < 2


@pytest.mark.parametrize("motion", ["moving", "standing"])
@pytest.mark.parametrize("reason", FIRM)
def test_no_wait_and_no_priority_passes_a_manoeuvre_distraction_or_an_unknown_level(reason, motion):
    car = Car("relaxed", patience_s=0, settling_s=0, standing_s=0)
    assert car.reasons(300, motion=motion, **FIRM[reason]) == [reason]
    assert car.began == NOTHING_GOES


def test_parking_ends_every_hold_but_an_unknown_level():
    car = Car()
    assert car.reasons(5, BUSY, "parked", "indicator", objection="distracted", junction_s=0) == ["parked"]
    assert car.gate.manoeuvre is None
    assert car.reasons(5, None, "parked") == ["no_evidence"]


@pytest.mark.parametrize("odds", [CALM, BUSY])
def test_standing_opens_after_a_few_seconds_whatever_the_model_says(odds):
    assert Car(standing_s=4).go(60, odds, "standing") == [("standing", 39), ("stopped", 561)]
    assert 2 < Car().wait(60, odds, "standing") < 10


@pytest.mark.parametrize(("settings", "longer"), [({}, BLIND_WAIT), ({"standing_s": 4}, 0)])
def test_a_car_that_hides_its_controls_stands_for_longer_unless_the_user_gave_the_time(settings, longer):
    seeing, blind = Car(**settings), Car(**settings)
    blind.now.sees_controls = False
    assert blind.go(60, motion="standing")[0][1] - seeing.go(60, motion="standing")[0][1] == longer // TICK


@pytest.mark.parametrize(
    ("ahead", "creeping", "lasts"),
    [
        (route(15, True), False, LONGEST_WAIT),
        (route(3, None), False, USUAL_WAIT),
        (None, True, USUAL_WAIT),
    ],
    ids=["a give-way", "first at a junction", "creeping"],
)
def test_a_driver_who_waits_for_a_gap_gets_no_message(ahead, creeping, lasts):
    car = Car(patience_s=60)
    car.now.creeping = creeping
    ticks = lasts // TICK - 1
    assert car.go(ticks / 10, motion="standing", route=ahead) == [("waiting_for_gap", ticks)]
    assert car.began == NOTHING_GOES
    assert car.reasons(30, motion="standing", route=ahead) == ["settling", "stopped"]


@pytest.mark.parametrize(
    "ahead",
    [route(3, False), route(80, True), route(20, None), route(None, True)],
    ids=["a red light", "far back in a queue", "not the first", "no junction"],
)
def test_other_stops_are_no_wait_for_a_gap(ahead):
    assert Car().reasons(30, motion="standing", route=ahead) == ["standing", "stopped"]


def test_creeping_in_a_jam_does_not_starve_messages_but_a_give_way_still_holds():
    def jammed():
        car = Car(patience_s=10)
        car.now.creeping = True
        car.go(11, manoeuvre="pulling_away")
        return car

    assert jammed().wait(30, motion="standing") < 5
    assert jammed().reasons(30, motion="standing", route=route(5, True)) == ["waiting_for_gap"]


def test_the_longer_the_gate_is_shut_the_more_workload_it_accepts():
    assert Car(patience_s=20).reasons(20, 5) == ["high_workload"]
    assert 20 < Car(patience_s=20).wait(200, 5) < Car(patience_s=20).wait(200, BUSY)
    assert Car(patience_s=50).wait(200, 5) == pytest.approx(Car(patience_s=20).wait(200, 5) + 30)


def test_a_long_wait_opens_for_one_message_and_then_begins_again():
    car = Car(patience_s=20)
    first, opening, second, *_ = car.go(200, 5)
    assert [first[0], opening[0], second[0]] == ["high_workload", "long_wait", "high_workload"]
    assert opening[1] == pytest.approx(30, abs=1)
    assert second[1] == pytest.approx(first[1], abs=1)
    assert car.began["low"] is None


def test_a_glimpse_of_calm_does_not_restart_the_wait():
    steady, broken = Car(patience_s=20), Car(patience_s=20)
    steady.go(15, 5)
    broken.go(15, 5)
    assert broken.reasons(2)[-1] == "low_workload"
    assert broken.wait(200, 5) == pytest.approx(steady.wait(200, 5), abs=1.5)


def test_time_without_evidence_is_no_wait():
    car = Car(patience_s=20)
    car.go(300, None)
    assert car.reasons(20, 5) == ["high_workload"]


def test_a_long_wait_lasts_longer_on_the_approach_to_a_junction():
    assert Car().wait(300, 5, junction_s=6) > Car().wait(300, 5, junction_s=60)


def test_the_gate_does_not_flicker_before_a_junction_nor_settle_after_it():
    car = Car()
    reasons = [car.reasons(0.1, junction_s=left)[0] for left in (3.1, 2.9, 3.1, 0, 9)]
    assert reasons == ["low_workload", *["junction_ahead"] * 3, "low_workload"]
    assert car.gate.room_for("normal") == 9
    assert (car.reasons(0.1, BUSY, junction_s=2), car.began) == (["high_workload"], NOTHING_GOES)


@pytest.mark.parametrize("caution", CAUTIONS)
@pytest.mark.parametrize("motion", ["moving", "standing"])
def test_high_passes_sooner_than_normal_and_low_later(caution, motion):
    car = Car(caution)
    car.go(1, manoeuvre="cornering")
    car.go(60, motion=motion)
    assert 0 < car.began["high"] < car.began["normal"] < car.began["low"]
    assert car.began["low"] - car.began["normal"] == pytest.approx(LOW_CALM / TICK / 10, abs=0.15)


@pytest.mark.parametrize("caution", CAUTIONS)
def test_each_priority_accepts_its_own_workload(caution):
    car, accepted = Car(caution, patience_s=3600), []
    for step in range(-30, 30):
        car.go(1, 1.15**step)
        accepted.append([priority for priority in PRIORITIES if car.gate.room_for(priority) == math.inf])
    assert [each for each, _ in groupby(accepted)] == [["high", "normal", "low"], ["high", "normal"], ["high"], []]


def test_more_caution_makes_every_wait_longer():
    def waits(caution):
        settling = Car(caution)
        settling.go(1, manoeuvre="swerve")
        standing, busy = Car(caution).wait(60, motion="standing"), Car(caution).wait(600, BUSY)
        return settling.wait(30), standing, busy, shortest_headway(GateSettings(CAUTIONS[caution]))

    for relaxed, balanced, cautious in zip(*map(waits, CAUTIONS), strict=True):
        assert relaxed < balanced < cautious


def test_a_caution_between_two_names_lies_between_them_and_a_given_time_outranks_it():
    def headway(*args, **settings):
        return shortest_headway(GateSettings(*args, **settings))

    assert headway(0.75) == pytest.approx((headway(0.5) + headway(1)) / 2, abs=1)
    assert headway(0, headway_s=2) == headway(1, headway_s=2) == CHANNELS["headway"].to_steps(2)
