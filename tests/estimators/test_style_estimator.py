import json
from dataclasses import replace

import numpy as np
import pytest

from driveload.core.channels import MAX_CHANNELS, Channel, Channels
from driveload.core.driver import Driver
from driveload.core.errors import UserError
from driveload.core.records import MISSING
from driveload.estimators.style.estimator import TwoSteps
from driveload.estimators.style.features import MODALITIES, STEPS, WHOLE
from driveload.storage.schema import TripHeader
from driveload.storage.writer import TripWriter
from driveload_tools.roles.style.events import gather
from driveload_tools.study.study import Study
from support.driving import cruising
from support.style import NAMES, OWN, answer, bundle_with, drive, event, sensors, small_models, steps

LA, LD = "less_aggressive", "less_defensive"
TOLD = (0, "style", {"style": LD})


def recommended(said, *seconds):
    return [said[second]["recommended"] for second in seconds]


def features(folder, series, commands, own=OWN, window=WHOLE):
    """Of each event that ends, as training has them."""
    ends = [t for t, kind, data in commands if kind == "event" and not data["type"]]
    commands = [*commands, *(answer(t + 1, number, "preference", 0) for number, t in enumerate(ends, 1))]
    folder.mkdir(exist_ok=True)
    with TripWriter(folder / "a.trip", TripHeader(channels=Channels(own), driver=Driver("a"))) as trip:
        trip.write(steps(series, commands, Channels(own)))
    rows = gather(Study.open(folder), [window]).by_window[window]
    return [dict(zip(NAMES, row, strict=True)) for row in np.where(rows == MISSING, np.nan, rows / STEPS)]


@pytest.mark.parametrize("modelled", [False, True])
def test_an_ordinary_car_gets_none(modelled):
    said, _ = drive(cruising(5), [], models=small_models() * modelled, driver=Driver("a"))
    assert said == [None] * 5


def test_preference_moves_a_step_and_a_mended_answer_replaces_it():
    answers = [answer(t, 1, "preference", value) for t, value in ((5, 1), (7, -1), (9, None))]
    said, _ = drive(sensors(11), [TOLD, *event(1, 3), *answers])
    assert recommended(said, 4, 5, 6, 7, 9) == [LD, LA, LA, "highly_defensive", LD]
    assert (said[5]["way"], said[5]["controller"]["speed"], said[5]["simulated"]) == ("preference", 13, False)


def test_a_step_is_from_the_style_that_the_car_drove_with():
    wishes = [*event(1, 2), answer(3, 1, "preference", 1), *event(4, 5), answer(6, 2, "preference", 1)]
    assert recommended(drive(sensors(8), [TOLD, *wishes])[0], 3, 7) == [LA, LA]
    assert recommended(drive(sensors(8), wishes)[0], 3, 7) == [LA, "highly_aggressive"]


@pytest.mark.parametrize(("way", "expected"), [("trust", [LD, LD, LA]), ("fixed", [LD] * 3), ("preference", [LD] * 3)])
def test_trust_moves_it_once_its_changes_come_to_two(way, expected):
    changes = [*event(1, 2), answer(3, 1, "trust_change", 1), *event(6, 7), answer(8, 2, "trust_change", 1)]
    assert recommended(drive(sensors(10), [TOLD, *changes], way)[0], 5, 7, 9) == expected


def test_it_is_kept_for_the_driver_and_not_for_the_next():
    _, engine = drive(sensors(5), [TOLD, *event(1, 2), answer(3, 1, "preference", 1)], driver=Driver("a"))
    known = Driver.from_json(json.loads(json.dumps(engine.driver.to_json())))
    said, _ = drive(sensors(5), [TOLD, (3, "driver", Driver("b").to_json())], driver=known)
    assert recommended(said, 2, 4) == [LA, LD]


@pytest.mark.parametrize("saved", [3, {"style": "fast"}, {"style": LA, "simulated": False, "norms": {"grip:N": [1]}}])
def test_what_was_kept_may_be_damaged(saved):
    said, _ = drive(sensors(5), event(1, 3), models=small_models(), driver=Driver("a", saved={"style": saved}))
    assert recommended(said, 1) == [LD]


def test_a_simulated_models_choice_says_so_even_in_a_later_drive():
    said, engine = drive(sensors(9), [TOLD, *event(1, 7)], models=small_models(), driver=Driver("a"))
    estimate = said[8]["estimate"]
    moved = {"more_defensive": "highly_defensive", "same": LD, "more_aggressive": LA}[estimate["preference"]]
    assert (said[8]["way"], said[8]["recommended"], said[8]["simulated"]) == ("implicit", moved, True)
    assert estimate["missing"] == ["gaze", "pupil", "peripheral"]
    later, _ = drive(sensors(5), [*event(1, 2), answer(3, 1, "preference", 0)], driver=engine.driver)
    assert [later[second]["simulated"] for second in (1, 4)] == [True, False]


def test_the_implicit_way_follows_the_model():
    def after(looks):
        series = sensors(9) | {"gaze_object": np.full(90, looks)}
        return drive(series, [TOLD, *event(1, 7)], models=small_models())[0][8]["estimate"]["scores"]

    assert after(8)["more_aggressive"] > after(0)["more_aggressive"]


def test_a_model_that_never_beat_the_guess_moves_nothing_unless_it_is_asked_for(monkeypatch):
    monkeypatch.setattr(TwoSteps, "__call__", lambda model, rows: np.array([[1.0, 0, 0]]))
    models = [replace(model, scores={}) for model in small_models()]
    series, commands = sensors(11), [TOLD, *event(1, 7), answer(9, 1, "preference", 1)]
    said, _ = drive(series, commands, models=models)
    assert (said[8]["way"], said[8]["estimate"]["beats_guess"]) == ("preference", False)
    assert recommended(said, 8, 10) == [LD, LA]
    assert recommended(drive(series, commands, "implicit", models)[0], 8, 10) == ["highly_defensive"] * 2


def test_a_model_of_other_inputs_is_refused():
    with pytest.raises(UserError, match="train it again"):
        drive(sensors(1), [], models=[replace(model, inputs=model.inputs[::-1]) for model in small_models()])


@pytest.mark.parametrize(("way", "message"), [("preferance", "preference"), ("implicit", "train and export")])
def test_a_way_that_cannot_be_had_is_refused(way, message):
    with pytest.raises(UserError, match=message):
        drive(sensors(1), [], way)


@pytest.mark.parametrize("settings", [{"windows": None}, {"windows": dict.fromkeys(MODALITIES, 1.5)}, {}])
def test_an_unsound_model_is_refused(settings):
    first, *rest = small_models()
    with pytest.raises(UserError, match="not a usable bundle"):
        drive(sensors(1), [], models=[replace(first, settings=first.settings | settings), *rest[not settings :]])


def test_features_are_of_the_event_and_of_nothing_after_it(tmp_path):
    series = sensors(30)
    series["brake"][105:110] = 40
    series["grip"][204:] = 900
    [found] = features(tmp_path, series, [TOLD, *event(8.3, 20.3, "traffic")])
    before, during = series["grip"][1:204], series["grip"][84:204]
    expected = {
        "grip_mean": (during.mean() - before.mean()) / before.std(),
        "grip_sd": during.std() / before.std(),
        "brake_distance_min": 10,
        "brake_distance_mean": 30,
        "brake_approaches": 3,
        "brake_max": 40,
        "object_8": 0.5,
        "object_entropy": 1,
        "aggressiveness": 1,
        "event_type": 1,
        "takeover_brake": 1,
        "takeover_accelerator": 0,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.002)
    assert np.isnan([found["pupil_left_mean"], found["accelerator_approaches"], found["saccades"]]).all()


def test_a_short_window_has_only_the_end(tmp_path):
    series = sensors(22)
    series["brake"][105:110] = 40
    [found] = features(tmp_path, series, event(8, 19.5), window=1)
    assert [found[name] for name in ("brake_max", "takeover_brake", "brake_distance_max")] == [0, 0, 10]


def test_a_later_event_is_against_all_that_the_driver_has_shown(tmp_path):
    series = sensors(42)
    series["grip"][201:] += 10
    _, second = features(tmp_path, series, [*event(10, 20), *event(30, 40)])
    so_far = series["grip"][1:401]
    assert second["grip_mean"] == pytest.approx((so_far[300:].mean() - so_far.mean()) / so_far.std(), abs=0.002)


def test_other_units_and_decimals_give_the_same(tmp_path):
    series, commands = sensors(16), event(2, 14)
    own = (Channel("grip", "kgf", 4), Channel("brake_distance", "cm", 1))
    other = series | {"grip": series["grip"] / 9.81, "brake_distance": series["brake_distance"] / 10}
    [usual], [found] = features(tmp_path / "a", series, commands), features(tmp_path / "b", other, commands, own)
    assert found == pytest.approx(usual, abs=0.002, nan_ok=True)
    said = [
        drive(given, commands, None, small_models(), kinds)[0][15] for given, kinds in ((series, OWN), (other, own))
    ]
    assert said[0] == said[1]


@pytest.mark.parametrize(("unit", "decimals", "mend"), [("V", 3, "in mm, cm or m"), ("mm", 7, "declare fewer")])
def test_a_distance_that_cannot_be_used_is_missing_with_one_notice(caplog, unit, decimals, mend):
    own = (OWN[0], Channel("brake_distance", unit, decimals))
    said, _ = drive(sensors(9), [*event(1, 3), *event(4, 7)], models=small_models(), own=own)
    assert "pedals" in said[8]["estimate"]["missing"]
    assert [mend in message for message in caplog.messages] == [True]


def test_a_car_with_no_room_for_more_channels_does_without_grip_and_distances(tmp_path):
    full = [Channel(f"own{number}", "") for number in range(MAX_CHANNELS - len(Channels()))]
    series = {name: values for name, values in sensors(8).items() if name in Channels()}
    said, _ = drive(series, [TOLD, *event(1, 6)], models=small_models(), own=full)
    assert {"grip", "pedals"} <= set(said[7]["estimate"]["missing"])
    [row] = features(tmp_path, series, event(1, 6), full)
    assert np.isnan(row["grip_sd"])
    assert row["object_8"] > 0


def test_a_replayed_table_may_have_columns_for_grip_and_distances(tmp_path, driveload):
    rows = (f"{tick / 10},40,on,{30 * (50 <= tick < 90)},{20 + tick % 7},{tick % 5}\n" for tick in range(150))
    (tmp_path / "a.csv").write_text("t,speed,automation,brake,Grip,brake_distance (cm)\n" + "".join(rows))
    (tmp_path / "a.dlm").write_bytes(bundle_with(small_models()).content)
    replayed = driveload("replay", tmp_path / "a.csv", "--model", tmp_path / "a.dlm")
    estimate = json.loads(replayed.stdout.splitlines()[-1])["style"]["estimate"]
    assert estimate["missing"] == ["gaze", "pupil", "peripheral", "semantics"]
