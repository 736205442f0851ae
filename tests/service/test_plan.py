import socket
from collections import Counter
from itertools import pairwise, permutations

import pytest

from driveload.api.protocol import RefusedError
from driveload.core.errors import UserError
from driveload.core.plan import balanced_latin_square, load_plan
from driveload.core.questionnaires import BUILT_IN, TLX_PAIRS, TLX_SCALES, scores_in
from driveload.core.settings import Section
from driveload.sources.sensors.table import read_sensors
from support.api import until
from support.study_car import trips_of, virtual_car

PLAN = """
conditions = ["baseline", "phone"]
practice = true
questionnaires = ["rating", "comfort"]

[condition.Phone]
minutes = 0.1

[questionnaire.comfort]
items = { calm = "I felt calm.", tense = "I felt tense." }
highest = 5
reversed = "tense"
"""


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "plan.toml").write_text(PLAN)
    return tmp_path / "plan.toml"


@pytest.fixture
def lab(tmp_path, plan):
    return lambda: virtual_car(tmp_path / "study", plan=plan)


def place(car):
    plan = car("status")["plan"]
    return plan["participant"], plan["drives"][plan["position"]]["condition"], plan["stage"]


def drive(car):
    car("plan")
    car.go(2, speed=80)
    car("plan")


@pytest.mark.parametrize("size", range(1, 10))
def test_each_condition_comes_in_each_place_and_after_each_other_equally_often(size):
    rows = balanced_latin_square(size)
    times = len(rows) // size
    assert times == (2 if size % 2 and size > 1 else 1)
    assert all(sorted(place) == sorted([*range(size)] * times) for place in zip(*rows, strict=True))
    assert Counter(pair for row in rows for pair in pairwise(row)) == dict.fromkeys(permutations(range(size), 2), times)


@pytest.mark.parametrize("names", ["P01 P02 P03 P04", "pilot P01 P05 P09", "Ann Bo Cy Di", "XK1984 RT2000 7 AB1988"])
def test_orders_stay_balanced_whatever_participants_are_called(plan, names):
    plan.write_text('conditions = ["a", "b", "c", "d"]')
    loaded, taken = load_plan(plan), []
    for name in names.split():
        taken.append(loaded.order_for(name, taken))
    assert sorted(taken) == sorted(loaded.orders())
    assert loaded.order_for("P06", []) == ("b", "c", "a", "d")


def test_nasa_tlx_is_scored_raw_and_weighted():
    ratings = dict(zip((f"tlx_{scale}" for scale in TLX_SCALES), (90, 10, 60, 30, 70, 40), strict=True))
    tlx, first_wins = BUILT_IN["tlx_weighted"], dict.fromkeys(TLX_PAIRS, 0)
    weighted = (5 * 90 + 4 * 10 + 3 * 60 + 2 * 30 + 70) / 15
    assert tlx.scores(ratings | first_wins) == ratings | {"tlx_raw": 50, "tlx_weighted": weighted}
    assert tlx.scores(ratings | first_wins | {"tlx_mental_or_effort": None}) == ratings | {"tlx_raw": 50}
    assert "tlx_raw" not in tlx.scores(ratings | {"tlx_effort": None})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("conditions = []", "from 1 to 24"),
        ('conditions = ["a", "A"]', "a name twice"),
        ('conditions = ["practice", "a"]', "write practice = true"),
        ('conditions = "a"\nquestionnaires = "tlz"', "did you mean 'tlx'"),
        ('conditions = "radio"\n[condition.radoi]', "did you mean 'radio'"),
        ('conditions = "a"\n[condition.a]\ndetection_task = true', "at the top of the plan"),
        ('conditions = "a"\n[questionnaire.driver]\nitems = "Why?"', "another name"),
        ('conditions = "a"\n[questionnaire.q]\nitems = "Why?"\nlowest = 0\nhighest = 100', "'step' must lead"),
        ('conditions = "a"\n[questionnaire.q]\nitems = ["A", "B"]\nreversed = 3', "which is no item"),
        ('conditions = "a"\n[questionnaire.tlx]\nitems.mentl = "A"', "did you mean 'mental'"),
    ],
)
def test_a_mistake_in_a_plan_is_named(plan, text, complaint):
    plan.write_text(text)
    with pytest.raises(UserError, match=f"plan.toml.*{complaint}"):
        load_plan(plan)


def test_only_the_drives_are_recorded_and_each_keeps_its_answers(lab, tmp_path):
    with lab() as car:
        car.go(2, speed=80)
        car("plan", action="choose", participant="P02")
        drive(car)
        with pytest.raises(RefusedError, match="no questionnaire is open"):
            car("fill_in", question="rating", value=3)
        step = car("plan")["step"]
        car.go(1, speed=80)
        until(lambda: car.study["trip"])
        car.go(7, speed=80)
        assert place(car) == ("P02", "phone", "ended")
        with pytest.raises(RefusedError, match="moved on"):
            car("plan", step=step)
        with pytest.raises(RefusedError, match="one of 1, 2, 3, 4, 5,"):
            car("fill_in", question="comfort_calm", value=6)
        for question, value in ("rating", 3), ("comfort_calm", 4), ("comfort_tense", 1), ("rating", 8):
            car("fill_in", question=question, value=value)
        drive(car)
        car("fill_in", question="rating", value=None)
        assert car("status")["plan"]["suggested"] == "P03"
        with pytest.raises(RefusedError, match="next participant"):
            car("plan")
    trips = trips_of(tmp_path / "study")
    assert [trip.study for trip in trips] == [
        ("P02", None, "practice"),
        ("P02", "phone", "main"),
        ("P02", "baseline", "main"),
    ]
    assert 5 <= trips[1].duration <= 6
    scores = {"rating": 8, "comfort_calm": 4, "comfort_tense": 1, "comfort": 4.5}
    assert [scores_in(trip.events) for trip in trips] == [{}, scores, {}]


def test_a_restart_keeps_the_place_and_the_answers(lab, tmp_path):
    with lab() as car:
        car("plan", action="choose", participant="P01")
        drive(car)
        car("plan")
        car.go(2, speed=80)
    with lab() as car:
        assert place(car) == ("P01", "baseline", "driving")
        car.go(2, speed=80)
    (tmp_path / "study/resume.json").unlink()  # as after a long break
    with lab() as car:
        car.go(2, speed=80)
        assert place(car) == ("P01", "baseline", "interrupted")
        drive(car)
        car("fill_in", question="comfort_calm", value=2)
    with lab() as car:
        assert car("status")["plan"]["questionnaires"][1]["answers"] == {"comfort_calm": 2}
        car("fill_in", question="comfort_tense", value=2)
        car("plan", action="choose", participant="P03")
        assert [each["condition"] for each in car("status")["plan"]["drives"]] == [None, "phone", "baseline"]
        car("plan", action="choose", participant="p01")
        assert place(car) == ("P01", "baseline", "ended")
    trips = trips_of(tmp_path / "study")
    assert [trip.study[1] for trip in trips] == [None, "baseline", "baseline", "baseline"]
    assert scores_in(trips[-1].events)["comfort"] == 3
    places = [[event.data for event in trip.events if event.kind == "plan"] for trip in trips]
    assert places == [[{"order": [None, "baseline", "phone"], "position": position}] for position in (0, 1, 1, 1)]


def test_nothing_but_the_plan_begins_a_trip(plan, tmp_path):
    def is_refused(request, **fields):
        with pytest.raises(RefusedError, match="the plan"):
            car(request, **fields)

    plan.write_text('conditions = "baseline"\ndetection_task = "light"')
    with virtual_car(tmp_path / "study") as car:
        car("set_study", driver="Ann")
    before = len(trips_of(tmp_path / "study"))
    with virtual_car(tmp_path / "study", plan=plan) as car:
        assert (car.study["driver"], car.study["previous"], car.study["interruption"]) == (None, None, None)
        car("plan", action="choose", participant="P01")
        is_refused("set_study", driver="P01", condition="baseline")
        is_refused("marker", text="Early")
        is_refused("event", type="traffic")
        is_refused("pdt", action="start")
        car("flash")
        car.go(1, speed=80)
        car("plan")
        is_refused("set_study", condition="radio")
        is_refused("set_driver", driver="P09")
        car("marker", text="In time")
        car.go(1, speed=80)
    assert [trip.study for trip in trips_of(tmp_path / "study")[before:]] == [("P01", "baseline", "main")]


@pytest.mark.parametrize("fields", [("driver",), ("driver", "condition", "phase")])
def test_setting_the_study_resumes_the_plans_own_drive(plan, tmp_path, monkeypatch, fields):
    plan.write_text('conditions = "baseline"\ndetection_task = "light"')
    with virtual_car(tmp_path / "study", plan=plan) as car:
        car("plan", action="choose", participant="P01")
        car("plan")
        car.go(1, speed=80)
    monkeypatch.setattr("driveload.service.resuming.should_resume", lambda then, now: False)
    with virtual_car(tmp_path / "study", plan=plan) as car:
        car("set_study", **{field: car.study["previous"][field] for field in fields})
        assert place(car) == ("P01", "baseline", "driving")
        assert (car("status")["pdt"]["status"], car.study["interruption"]) == ("running", None)


def test_a_drive_that_is_repeated_becomes_practice(lab, tmp_path):
    with lab() as car:
        car("plan", action="choose", participant="P01")
        drive(car)
        drive(car)
        car("plan", action="repeat")
        assert place(car) == ("P01", "baseline", "ready")
        drive(car)
    studies = [trip.study[1:] for trip in trips_of(tmp_path / "study")]
    assert studies == [(None, "practice"), ("baseline", "practice"), ("baseline", "main")]


def test_a_condition_cannot_be_renamed_while_someone_has_yet_to_drive_it(lab, plan, caplog):
    with lab() as car:
        car("plan", action="choose", participant="P01")
        drive(car)
        drive(car)
    plan.write_text(PLAN.replace("hone", "hone_call"))
    with pytest.raises(UserError, match="yet to drive 'phone', which the plan no longer has"), lab():
        pass
    plan.write_text(PLAN.replace("baseline", "calm"))
    with lab() as car, pytest.raises(RefusedError, match="cannot be repeated"):
        car("plan", action="repeat")
    assert "who drove 'baseline'" in caplog.text


def test_forgetting_a_participant_leaves_nothing_and_frees_their_order(lab, tmp_path):
    with lab() as car:
        car("plan", action="choose", participant="Quentin")
        drive(car)
        car("plan")
        car.go(2, speed=80)
        until(lambda: car("forget", driver="quentin")["done"])
        car.go(6, speed=80)
        assert car("status")["plan"]["participant"] is None
        assert car("plan", action="choose", participant="Ann")["drives"][1]["condition"] == "baseline"
    files = [file for file in (tmp_path / "study").rglob("*") if file.is_file()]
    assert not [file for file in files if b"quentin" in file.read_bytes().lower() or file.suffix == ".trip"]


@pytest.mark.parametrize("pause", [b"speed=80 paused=1", None])
def test_the_prompts_and_the_drive_s_clock_wait_for_a_paused_simulator(plan, tmp_path, pause):
    plan.write_text('conditions = "baseline"\ndetection_task = "light"')
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    sensors = read_sensors(Section({"udp": {"address": address[1]}}, "the test"))
    with virtual_car(tmp_path / "study", plan=plan, sensors=sensors) as car, socket.socket(type=probe.type) as sender:

        def waits_after(message):
            if message:
                sender.sendto(message, address)
            car.go(0.1)
            return car("status")["pdt"]["simulator_paused"] and car("status")["pdt"]["waiting"]

        def seconds_counted():
            before = car("status")["plan"]["driven_s"]
            car.go(2)
            return car("status")["plan"]["driven_s"] - before

        car("plan", action="choose", participant="P01")
        car("plan")
        until(lambda: not waits_after(b"speed=80") and car("status")["sensors"][0]["channels"])
        until(lambda: waits_after(pause))
        assert seconds_counted() == 0
        until(lambda: not waits_after(b"speed=80"))
        assert seconds_counted() > 0
