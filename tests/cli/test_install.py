import os
import sys
from random import Random

import pytest

from driveload.cli.main import main
from driveload.storage.folder import DataFolder
from driveload.storage.installed import Installed
from support.bundles import STARTER, WORKLOAD, write_bundle
from support.power_cuts import Disk, trace


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "board.toml"
    path.write_text('data = "card/data"\n')
    return path


@pytest.fixture
def installed(tmp_path):
    return Installed(tmp_path / "card" / "data", bool)


@pytest.fixture
def board(config, capsys):
    def command(*words, fails=False):
        status = main([*map(str, words), "--config", str(config)])
        said = "".join(capsys.readouterr())
        assert bool(status) == fails, said
        return said

    return command


@pytest.fixture
def bundles(tmp_path):
    return [write_bundle(tmp_path / f"{name}.dlm", WORKLOAD) for name in "abc"]


def in_use(installed):
    choice = installed.choose()
    return choice.bundle.checksum, choice.source


def test_install_keeps_the_previous_bundle_even_when_repeated_and_rollback_changes_places(board, installed, bundles):
    _, b, c = bundles
    for bundle in bundles:
        assert f"installed {bundle.checksum}; no runtime" in board("install", bundle.origin)
    assert "already" in board("install", c.origin)
    assert (in_use(installed), len(list(installed.folder.iterdir()))) == ((c.checksum, "installed"), 2)
    for bundle in b, c:
        assert f"rolled back to {bundle.checksum}" in board("rollback")
        assert in_use(installed) == (bundle.checksum, "installed")


def test_before_the_first_install_came_the_starter(board, installed, bundles):
    assert "none to go back to" in board("rollback", fails=True)
    board("install", bundles[0].origin)
    assert "the starter" in board("rollback")
    assert installed.choose()[1:] == ("starter", None)
    board("rollback")
    assert in_use(installed) == (bundles[0].checksum, "installed")


def test_a_bundle_that_this_board_cannot_run_is_refused(board, installed, config, tmp_path):
    stuck = [model.with_arrays(transitions=model.arrays["transitions"] * 0) for model in WORKLOAD]
    bundle = write_bundle(tmp_path / "stuck.dlm", stuck)  # it passes its self-test
    assert "impossible transitions" in board("install", bundle.origin, fails=True)
    assert "does not start as a bundle" in board("install", config, fails=True)
    assert not installed.folder.parent.exists()


def test_a_bundle_without_a_model_that_the_settings_use_is_refused(board, installed, config, bundles):
    board("install", bundles[0].origin)
    config.write_text(config.read_text() + '[use]\ntrust = "forest"\n')
    assert "no trust model 'forest'" in board("install", bundles[1].origin, fails=True)
    assert in_use(installed) == (bundles[0].checksum, "installed")


def test_a_damaged_bundle_gives_way_to_the_previous_and_then_the_starter(board, installed, bundles):
    for bundle in bundles[:2]:
        board("install", bundle.origin)
    previous, current = sorted(installed.folder.iterdir())
    current.write_bytes(current.read_bytes()[:-1])
    assert in_use(installed) == (bundles[0].checksum, "previous")
    assert current.name in installed.choose().problem
    board("install", bundles[2].origin)
    assert (previous.exists(), current.exists()) == (True, False)
    previous.write_bytes(b"")
    assert "the current bundle stays" in board("rollback", fails=True)
    max(installed.folder.iterdir()).write_bytes(b"")
    assert in_use(installed) == (STARTER.checksum, "starter")


def test_it_is_an_error_if_the_bundle_is_installed_but_will_not_be_used(board, installed, config, bundles):
    with DataFolder(installed.folder.parent):
        assert "only when restarted" in board("install", bundles[0].origin, fails=True)
    config.write_text(config.read_text() + 'model = "a.dlm"\n')
    assert "a.dlm overrides it" in board("install", bundles[1].origin, fails=True)
    assert in_use(installed) == (bundles[1].checksum, "installed")


@pytest.mark.slow
def test_a_cut_after_any_system_call_leaves_the_old_model_or_the_new(config, bundles, tmp_path):
    """Sparing every change is a killed process; sparing some or none is a power cut."""
    (card := tmp_path / "card").mkdir()
    a, b, c = bundles
    disk, random, before, cuts = Disk(card), Random(0), STARTER, 0
    steps = [(["install", a.origin], a), (["rollback"], STARTER), (["install", b.origin], b)]
    for words, after in [*steps, (["install", c.origin], c), (["rollback"], b)]:
        command = [sys.executable, "-m", "driveload", *words, "--config", config]
        calls = trace(command, tmp_path / "calls", env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
        first = next(n for n, (_, texts, _, _) in enumerate(calls) if texts and texts[0].startswith(bytes(card)))
        for call in calls[first:]:
            disk.apply(*call)
            for kept in 1, 0.5, 0:
                disk.cut(target := tmp_path / f"cut{(cuts := cuts + 1)}", random, kept)
                choice = (survivor := Installed(target / "data", bool)).choose()
                assert (choice.problem, choice.bundle.checksum in (before.checksum, after.checksum)) == (None, True)
                if kept == 0.5:  # and the board can be pushed to again
                    survivor.install(a)
                    assert in_use(survivor) == (a.checksum, "installed")
                    assert len(list(survivor.folder.iterdir())) <= 2
        assert choice.bundle.checksum == after.checksum
        before = after
