"""The public data sets by name. SIM1's protocol is in test_tables.py."""

import shutil

import numpy as np
import pytest

from driveload.core.records import SECOND
from driveload.storage.trip import Trip
from driveload_tools.importers.tables.data_sets import DATA_SETS, DataSet
from driveload_tools.study.study import Study
from support.tables import command, contents

SHORT_TRIP = "2017-08-01_Seat_Leon_KA_KA_Frei.csv.gz"


def imported(name, folder, *files):
    (folder / name).mkdir()
    for file in files:
        shutil.copy(file, folder / name)
    assert command("import", name, folder / name, "--out", folder / "study") == 0
    return Study.open(folder / "study")


def readings(path, channel):
    return np.array([*contents(path)[0][channel].values()], float)


def test_drives_of_unknown_drivers_stay_together_with_their_credits_and_pedals_rest_at_zero(data, tmp_path):
    imported("kia", tmp_path, data / "drives/kia/1.csv", data / "drives/kia/3.csv")
    imported("omaha", tmp_path, data / "drives/omaha/10.csv")
    study = imported("seat", tmp_path, data / "drives/seat" / SHORT_TRIP)
    assert (study.names, study.settings, len(study.credits)) == (("kia", "omaha", "seat"), ("public roads",), 3)
    (kia, _), (omaha,), (seat,) = study.drivers
    assert np.median(readings(kia, "brake")) == pytest.approx(0, abs=0.25)
    assert set(contents(omaha)[0]) == {"speed", "yaw_rate", "latitude", "longitude"}
    assert np.quantile(readings(seat, "accelerator"), [0, 0.5, 1]) == pytest.approx([0, 0, 65.8], abs=0.1)
    with Trip(seat) as trip:
        assert (trip.header.condition, trip.duration, trip.labels()) == ("Frei", pytest.approx(1239, abs=1), [])


def test_the_rating_is_the_label_of_hcilab(data, tmp_path):
    table = data / "ratings/hcilab-joined/participant_5.csv"
    [[trip]] = imported("hcilab", tmp_path, table).drivers
    ratings = np.genfromtxt(table, delimiter=",", names=True)["rating"]
    assert sum((end - start) * value for start, end, value in contents(trip)[1]) == pytest.approx(np.nansum(ratings))


def test_a_data_set_may_bring_its_own_labels_and_say_which_files_are_drives(tmp_path, monkeypatch):
    def labeller(file, stamps):
        return (stamps >= int((file.parent / "labels.csv").read_text()) * SECOND).astype(float)

    monkeypatch.setitem(DATA_SETS, "lab", DataSet("", "[0-9].csv", "1.csv", labeller=labeller))
    (tmp_path / "1.CSV").write_text("t,speed\n10,50\n11,50\n12,50\n")
    (tmp_path / "labels.csv").write_text("12")
    assert command("import", "lab", tmp_path, "--out", tmp_path / "study") == 0
    assert contents(tmp_path / "study/1.trip")[1] == [(0, 2, 0), (2, 3, 1)]


def test_a_wrong_folder_or_name_is_explained(tmp_path, capsys):
    assert command("import", "seat", tmp_path, "--out", tmp_path / "study") == 1
    with pytest.raises(SystemExit):
        command("import", "tabel", tmp_path, "--out", tmp_path / "study")
    said = capsys.readouterr().err
    assert "named like 2017-07-05_Seat" in said
    assert "did you mean 'table'" in said
