import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from driveload.cli.main import main
from driveload.estimators.trust import MEASURES
from driveload_tools.report.blocks import house_style
from driveload_tools.report.data import ReportData
from driveload_tools.roles.trust.evaluation import evaluate
from driveload_tools.roles.trust.examples import gather, measures_of
from driveload_tools.roles.trust.report import results_of, section
from driveload_tools.study import questionnaires
from driveload_tools.study.study import Study
from support.assisted import tiny_study
from support.driving import parse_states
from support.forecasts import command
from support.reports import rows_of
from support.trust import PLANTED, assisted, write_drive, write_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("trust"))


@pytest.fixture(scope="module")
def bundle(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    command("train", study, "--out", folder / "run", "--only", "trust", "--measures", 2)
    command("export", folder / "run", "--out", folder / "trust.dlm")
    return folder / "trust.dlm"


def results(capsys, study, *words):
    capsys.readouterr()
    command("evaluate", study, "--role", "trust", "--json", "--no-sweeps", *words)
    return json.loads(capsys.readouterr().out)


def refusal(capsys, *words):
    assert main(list(map(str, words))) != 0
    return capsys.readouterr().err


@pytest.mark.slow
def test_a_planted_effect_is_recovered_and_shuffled_answers_give_chance(study, capsys):
    planted, shuffled = (results(capsys, study, "--folds", 3, "--measures", 1, *more) for more in ([], ["--shuffle"]))
    assert (planted["measures"][0]["name"], planted["measures"][0]["folds"]) == (PLANTED, 3)
    for name in "default", "net", "svr", "forest":
        assert planted["scores"][name]["rmse_minus_guess"]["high"] < 0
        assert shuffled["scores"][name]["rmse_minus_guess"]["high"] > 0
    assert (shuffled["shuffled"], shuffled["steering_folds"]) == (True, 0)


@pytest.mark.slow
def test_nothing_of_the_held_out_drivers_reaches_the_ranking_or_the_fits(study):
    study = Study.open(study)
    examples, target = gather(study, None, 4)
    found, said = evaluate(study, examples, target, [1], 2, 0, sweeps=False)
    out = np.isin(np.take(study.names, examples.driver), found.folds[0])
    # Among the held-out drivers alone, a decoy now tells trust perfectly, and loudly enough to win over everyone.
    decoy, measures = MEASURES.index("straight_lane_sd"), examples.measures.copy()
    given = np.where(out, 100 - 10 * examples.trust, examples.trust)
    measures[out, decoy] = 10_000 * given[out]
    again, said_again = evaluate(study, replace(examples, measures=measures, trust=given), target, [1], 2, 0, False)
    assert again.measures[0].name == MEASURES[decoy]
    for name, values in said.items():
        assert np.array_equal(values[out], said_again[name][out])


@pytest.mark.slow
def test_the_sweeps_show_what_generated_data_is_worth(study):
    study = Study.open(study)
    found, _ = evaluate(study, *gather(study, None, 4), [1], 2, 0, sweeps=True)
    rmse = {(point.sweep, point.at): point.scores["svr"]["rmse"].value for point in found.sweeps}
    assert rmse["scaled", 15] == pytest.approx(rmse["scaled", 0], abs=0.01)
    assert rmse["noise", 15] > rmse["scaled", 0] + 0.1
    assert rmse["generated", 125] < 0.7 * rmse["generated_apart", 125]
    assert rmse["measures", 1] < rmse["measures", 7]
    assert "A score on GENERATED rows is not accuracy" in str(results_of(found))


@pytest.mark.parametrize("use", ["net", "forest"])
def test_the_cars_estimate_equals_that_of_evaluate(bundle, tmp_path, capsys, use):
    series = assisted(6, seed=99)
    trip = write_drive(
        tmp_path / "new.trip", {name: np.append(own, own[-1]) for name, own in series.items()}, "=new", 6
    )
    found = results(capsys, tmp_path, "--model", bundle, "--predictions", tmp_path / "said.csv")
    [row] = rows_of((tmp_path / "said.csv").read_bytes())
    command("replay", trip, "--model", bundle, "--use", f"trust={use}")
    said = parse_states(capsys.readouterr().out)[1200]["trust"]
    assert (said["value"], said["model"], said["simulated"]) == (round(float(row[use]), 2), use, True)
    assert found["scores"][use]["rmse"]["value"] == pytest.approx(abs(6 - said["value"]), abs=0.006)
    assert (row["driver"], row["turn_speed_mean"]) == ("'=new", "")


def test_the_mdmt_is_the_target_where_the_study_has_it(study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study")
    for number in range(5):
        questionnaires.save(copy, f"p{number}", {f"p{number}": {"mdmt_reliable": 7 * (number % 2)}})
    examples, target = gather(Study.open(copy), None, 4)
    assert (target, examples.trust.tolist()) == ("mdmt", [1, 7, 1, 7, 1])
    assert len(gather(Study.open(copy), "answer", 4)[0].trust) == 10


def test_practice_manual_drives_and_excluded_stretches_do_not_count(tmp_path):
    trips = [
        write_drive(tmp_path / "1.trip", assisted(), "p", 4, phase="practice"),
        write_drive(tmp_path / "2.trip", assisted(automation=0), "p", 4),
        write_drive(
            tmp_path / "3.trip", assisted(seconds=200, yaw_rate=0, speed=np.repeat([120, 50], [300, 1701])), "p", 4
        ),
    ]
    command("exclude", tmp_path, trips[2], "--from", 0, "--to", 31, "--reason", "the experimenter drove")
    found = measures_of(trips)
    assert list(found) == [trips[2]]
    assert found[trips[2]][MEASURES.index("straight_speed_mean")] == 50_000


def test_mistakes_are_named(study, bundle, tmp_path, capsys):
    scoring = "evaluate", "--role", "trust"
    assert "drop one" in refusal(capsys, *scoring, study, "--model", bundle, "--measures", 3)
    assert "reliable subscale, and it has 0" in refusal(capsys, *scoring, study, "--trust-target", "MDMT")
    write_drive(tmp_path / "0.trip", assisted(seconds=5), "p0", None)
    assert "no drive has a trust answer" in refusal(
        capsys, "train", tmp_path, "--out", tmp_path / "r", "--only", "trust"
    )
    for number in range(1, 5):
        write_drive(tmp_path / f"{number}.trip", assisted(seconds=5), f"p{number}", 4)
    assert "under automation, and it has 0" in refusal(capsys, *scoring, tmp_path)
    assert "give more folds" in refusal(capsys, *scoring, write_study(tmp_path / "few", 4), "--folds", 2)


@pytest.mark.slow
def test_the_report_scores_the_simulators_drives_or_says_why_not(tmp_path):
    tiny_study(tmp_path, drivers=4, effects=2)
    study = Study.open(tmp_path)
    with house_style():
        text, scores, _, picture, *_ = section(ReportData("s", study, [], False, "", None)).blocks
    assert "in 4 drives of 4 drivers" in text.text
    assert [row[0] for row in scores.rows] == ["default", "net", "svr", "forest", "guess"]
    assert b"Correlation with trust" in picture.svg
    assert "it has 1" in section(ReportData("s", study.only([0]), [], False, "", None)).blocks[0].text


def test_an_independent_drive_leaves_no_mark_on_the_next_one(tmp_path):
    later = write_drive(tmp_path / "later.trip", assisted(2), "ann", 2)
    usual = write_drive(tmp_path / "usual.trip", assisted(7), "ann", 7)
    apart = write_drive(tmp_path / "apart.trip", assisted(7), "ann", 7, notes={"independent": True})
    assert measures_of([apart, later])[later] == measures_of([later])[later] != measures_of([usual, later])[later]
