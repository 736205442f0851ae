import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import driveload
import driveload_tools
from driveload import UserError
from driveload_tools import Study, evaluate, export, train
from driveload_tools.evaluation.bootstrap import Estimate
from driveload_tools.evaluation.predictions import held_out
from driveload_tools.evaluation.tables import LINE_WIDTH, Column, Results, metric_table
from driveload_tools.evaluation.workload import results as workload_results
from driveload_tools.report.blocks import table_blocks
from driveload_tools.roles.options import options_of
from driveload_tools.roles.table import all_roles
from support.manual import text_of
from support.tables import command, import_grip_study

PAGE = text_of("docs/python.md").partition("\n## Studies")[2]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return import_grip_study(tmp_path_factory.mktemp("grip"), drivers=5)


@pytest.fixture(scope="module")
def results(study):
    return evaluate(str(study), folds=2, evidence="tables")


def python(code, *arguments, **environment):
    words = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(words, env=os.environ | environment, check=True, capture_output=True, text=True).stdout


def test_the_functions_make_the_commands_bundle_to_the_bit(study, tmp_path, capsys):
    options = "--evidence", "tables", "--group", "hands=grip", "--seed", "3"
    assert command("train", study, "--out", tmp_path / "run", *options) == 0
    printed = capsys.readouterr().out
    assert command("export", tmp_path / "run", "--out", tmp_path / "command.dlm", "--drop", "profile") == 0

    run = train(Study.open(str(study)), evidence="Tables", group={"hands": ["grip"]}, seed=np.int64(3))
    bundle = export(run, str(tmp_path / "function.dlm"), drop="profile")
    assert (tmp_path / "function.dlm").read_bytes() == (tmp_path / "command.dlm").read_bytes() == bytes(bundle.content)
    assert f"{run}\n" == printed
    assert run.to_frame().status[["workload", "hands", "trust"]].tolist() == ["trained", "trained", "left out"]


def test_a_program_works_on_one_thread_as_the_command_does(study):
    code = """if True:
        import sys, threadpoolctl, driveload_tools
        from driveload_tools.roles.workload import training
        def stop(*_):
            print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
            sys.exit()
        training.train = stop
        driveload_tools.train(sys.argv[1])
    """
    assert python(code, study, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2") == "{1}\n"


def test_the_terminal_the_json_and_the_frames_have_the_same_results(study, results, capsys):
    assert command("evaluate", study, "--folds", 2, "--evidence", "tables", "--json") == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed == json.loads(json.dumps(results.details))
    auc = printed["estimators"]["default"]["overall"]["auc"]
    assert results["scores"].loc["default", ["auc", "auc_low", "auc_high"]].tolist() == list(auc.values())
    cell = "{value:.3f} ({low:.3f}, {high:.3f})".format_map(auc)
    assert cell in str(results)
    assert cell in results._repr_html_()
    assert ["AUC", cell] in [row[:2] for row in table_blocks(results.tables["scores"])[0].rows]
    assert results["drivers"].index.tolist() == list(Study.open(study).names)
    assert not any(frame.empty for frame in results.values())
    with pytest.raises(KeyError, match="did you mean 'scores'"):
        results["score"]


def test_the_released_ways_to_scores_and_predictions_work(study, results):
    scores, predictions = workload_results.evaluate(Study.open(study), 2, 0, "tables")
    assert scores.estimators["default"].overall["auc"].value == results["scores"].auc["default"]
    assert [each.trip for each in held_out(Study.open(study), 2, 0, "tables")] == [
        each.trip for each in predictions["default"]
    ]


def test_a_wide_table_is_printed_in_blocks_and_a_users_text_stays_text():
    scores = {f"<b>model {number}\x1b": {"auc": Estimate(0.5, 0.4, 0.6)} for number in range(12)}
    results = Results(["<i>"], [metric_table("scores", Column("model"), scores)], {})
    assert max(map(len, str(results).splitlines())) <= LINE_WIDTH
    assert str(results).count("0.500 (0.400, 0.600)") == 12
    assert "\x1b" not in str(results)
    assert not re.search("<[bi]>", results._repr_html_())


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (train, {"evidense": "tables"}, "no keyword 'evidense'; did you mean 'evidence'"),
        (train, {"evidence": "table"}, "--evidence: invalid choice 'table'; choose from auto"),
        (train, {"window": 2.5}, "--window: give a whole number"),
        (train, {"seed": -1}, "--seed: give a whole number"),
        (train, {"jobs": 0}, "--jobs: give 1 to"),
        (train, {"only": "workloads"}, "did you mean 'workload'"),
        (train, {"group": ["grip"]}, "--group: give a dict"),
        (train, {"group": {"hands": "gripp"}}, "did you mean 'grip'"),
        (train, {"style_window": {"nose": 5}}, "no modality 'nose'"),
        (evaluate, {"role": "mood"}, "--role: invalid choice 'mood'"),
        (evaluate, {"folds": "two"}, "--folds: give a whole number"),
        (evaluate, {"shuffle": True}, "--shuffle is not for workload"),
        (evaluate, {"contexts": "no"}, "--contexts: give True or False"),
        (evaluate, {"rivals": ["svm", "knn"]}, "'knn' is not a rival"),
        (evaluate, {"gate": {"cation": 0.5}}, "did you mean 'caution'"),
        (evaluate, {"evidence": "tables", "model": driveload.load_bundle()}, "is trained already"),
    ],
)
def test_a_wrong_keyword_is_refused_by_name(study, function, keywords, message):
    with pytest.raises(UserError, match=message):
        function(study, **keywords)


def test_the_package_imports_nothing_heavy_and_its_names_are_never_modules():
    code = """if True:
        import sys, driveload_tools
        print(sorted({"numpy", "pandas", "sklearn"} & sys.modules.keys()))
        import driveload_tools.cli.models, driveload_tools.cli.export
        print("matplotlib" in sys.modules, all(callable(getattr(driveload_tools, n)) for n in driveload_tools.__all__))
    """
    assert python(code) == "[]\nFalse True\n"


def test_the_pages_examples_run(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study").symlink_to(study)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, names)
    assert names["scores"].auc_low["default"] <= names["scores"].auc["default"]
    assert names["states"].p_high.notna().any()


def test_the_page_has_every_name_and_keyword():
    declared = [options for role in all_roles().values() for options in (role.train_options, role.evaluate_options)]
    names = [*driveload_tools.__all__, *(name for options in declared for name in options_of(options))]
    assert [name for name in names if not re.search(f"`{name}[`(.]", PAGE)] == []


def test_natural_guesses_work_or_give_the_mend(study):
    assert Study(str(study), jobs=2) == Study.open(study, jobs=2)
    with pytest.raises(UserError, match="give `only`"):
        train(study, role="workload")
    with pytest.raises(UserError, match="did you mean 'folds'"):
        evaluate(study, fold=2)
    with pytest.raises(TypeError, match=r"not TrainingRun; driveload_tools\.export makes one"):
        evaluate(study, model=train(study, only="workload", evidence="tables"))
