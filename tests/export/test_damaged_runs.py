import zipfile

import pytest

from driveload.core.errors import UserError
from driveload_tools import training_run
from support.bundles import WORKLOAD


@pytest.fixture
def folder(tmp_path):
    training_run.save_run(tmp_path, WORKLOAD)
    return tmp_path


@pytest.mark.parametrize("name", [training_run.MANIFEST, training_run.ARRAYS])
@pytest.mark.parametrize("kept", [0, 3, 500, -30])
def test_a_cut_file_is_refused(folder, name, kept):
    (folder / name).write_bytes((folder / name).read_bytes()[:kept])
    with pytest.raises(UserError, match="not a usable training run"):
        training_run.load_run(folder)


def test_an_archive_with_something_else_in_it_is_refused(folder):
    with zipfile.ZipFile(folder / training_run.ARRAYS, "a") as archive:
        archive.writestr("workload/default/notes", "not an array")
    with pytest.raises(UserError, match="not a usable training run"):
        training_run.load_run(folder)


def test_what_is_too_large_is_refused_unread(folder, monkeypatch):
    monkeypatch.setattr(training_run, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="arrays are larger than"):
        training_run.load_run(folder)
    with (folder / training_run.MANIFEST).open("r+b") as file:
        file.truncate(17 << 20)
    with pytest.raises(UserError, match="manifest is larger than 16 MB"):
        training_run.load_run(folder)
