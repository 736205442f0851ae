import json

import pytest

from driveload.core.driver import Driver, Norm
from driveload.core.errors import UserError
from driveload.storage.files import write_atomically
from driveload.storage.folder import DataFolder
from driveload.storage.schema import TripHeader
from driveload.storage.writer import TripWriter
from support.trips import cut_trip, live_spans, read_steps, steps

NORMS = {"speed": Norm(-70_000, 120)}


def test_everything_is_private(folder):
    folder.save_driver(Driver("P01", NORMS), "rav4")
    with TripWriter(folder.new_trip_path(), TripHeader()) as writer:
        writer.write(*live_spans(1))
        paths = [folder.path, *folder.path.rglob("*")]
        assert {".trip", ".trip-wal", ".trip-shm", ".json"} <= {path.suffix for path in paths}
        assert {(path.is_dir(), path.stat().st_mode & 0o777) for path in paths} == {(True, 0o700), (False, 0o600)}


def test_a_shared_folder_keeps_its_own_mode(tmp_path):
    (tmp_path / "trips").mkdir(0o755)
    tmp_path.chmod(0o755)
    with DataFolder(tmp_path) as folder:
        assert [path.stat().st_mode & 0o777 for path in (tmp_path, folder.trips)] == [0o755, 0o700]


def test_a_second_runtime_is_refused_until_the_first_ends(folder):
    with pytest.raises(UserError, match="another driveload is using"):
        DataFolder(folder.path)
    folder.close()
    DataFolder(folder.path).close()


def test_a_file_is_not_a_data_folder(tmp_path):
    (tmp_path / "data").touch()
    with pytest.raises(UserError, match="it is a file"):
        DataFolder(tmp_path / "data")


def test_a_trip_name_is_never_used_twice(tmp_path):
    def next_name():
        with DataFolder(tmp_path) as folder:
            return folder.new_trip_path().name

    counter = tmp_path / "board.json"
    first, backup, second = next_name(), counter.read_bytes(), next_name()
    assert second == first.replace("-000001.trip", "-000002.trip") != first
    (tmp_path / "trips" / second).touch()
    counter.write_bytes(backup)
    third = next_name()
    counter.write_bytes(b"\0\0\0")
    assert len({first, second, third, next_name()}) == 4


def test_a_cut_trip_becomes_one_file(folder, tmp_path, caplog):
    spans = live_spans(3)
    cut_trip(tmp_path, spans, folder.trips)
    (folder.trips / ".driveload-01.partial").touch()
    folder.mend_after_cuts()
    [trip] = folder.trips.iterdir()
    assert (read_steps(trip), caplog.text) == (steps(*spans), "")


def test_norms_are_kept_by_vehicle_and_merged_by_feature(folder):
    folder.save_driver(Driver("P01", {"a": Norm(1, 1), "b": Norm(2, 2)}), "rav4")
    folder.save_driver(Driver("p01", {"b": Norm(3, 3)}), "rav4")
    folder.save_driver(Driver("P01", NORMS), "subaru")
    folder.save_driver(Driver(None, NORMS), "rav4")
    assert folder.load_driver(" p01 ", "rav4") == Driver("P01", {"a": Norm(1, 1), "b": Norm(3, 3)})
    assert folder.load_driver("P01", "subaru") == Driver("P01", NORMS)
    assert folder.load_driver("P01", "vw-mqb") == Driver("P01")
    assert folder.load_driver("P02", "rav4") == Driver("P02")
    assert folder.driver_names() == ["P01"]


def test_any_text_is_a_name_and_stays_in_the_folder(folder, tmp_path):
    names = [
        "../../x",
        "/x",
        "x",
        ".",
        "..",
        "a b",
        "a-b",
        "a\\b",
        "NUL",
        "a\0",
        "Zoë",
        "王",
        "李",
        "\udcff",
        "n" * 999,
    ]
    for number, name in enumerate(names):
        folder.save_driver(Driver(name, {"a": Norm(number, 1)}), "car")
    assert [folder.load_driver(name, "car").norms["a"].mean for name in names] == list(range(len(names)))
    assert folder.load_driver("ZOE\u0308", "car").name == "Zoë"
    assert set(folder.driver_names()) == set(names)
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {folder.path / "drivers"}
    with pytest.raises(UserError, match="name is empty"):
        folder.load_driver("  ", "car")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\0\0",
        b"[" * 9999,
        b'{"format": 2, "name": "P01", "vehicles": {}}',
        b'{"format": 1, "name": "P01", "vehicles": {"car": {"norms": {"a": [1e99, 1]}}}}',
    ],
    ids=["empty", "binary", "nested", "newer", "out of range"],
)
def test_an_unusable_driver_file_is_set_aside(folder, caplog, content):
    for _ in range(2):
        folder.save_driver(Driver("P01", NORMS), "car")
        [path] = folder.path.glob("drivers/*.json")
        assert json.loads(path.read_bytes())["format"] == 1
        path.write_bytes(content)
        assert folder.load_driver("P01", "car") == Driver("P01")
    assert [path.read_bytes() for path in folder.path.glob("drivers/*")] == [content, content]
    assert caplog.text.count("kept as") == 2


def test_a_failed_write_leaves_the_old_file_and_nothing_else(small_disk):
    path = small_disk.path / "model.dlm"
    write_atomically(path, b"old")
    with pytest.raises(OSError, match=r"No space.*model\.dlm"):
        write_atomically(path, bytes(9 << 20))
    assert [file.read_bytes() for file in small_disk.path.iterdir()] == [b"old"]
