import base64
import re
from html import unescape

import pytest

from driveload.bundle.loading import STARTER
from driveload.cli.main import main
from support import distraction, forecasts
from support.assisted import tiny_study
from support.reports import Report, troubled_trip

pytestmark = pytest.mark.timeout(120)


def all_of(report):
    """The page, with what is embedded in it decoded. Pictures in figures hold no text."""
    pattern = r'data:([^;"]*);base64,([^"]*)'
    embedded = [base64.b64decode(data).decode() for _, data in re.findall(pattern, report.html)]
    return unescape(re.sub(pattern, "", "".join([report.html, *embedded]))).lower()


def rename_everyone(study):
    for number, path in enumerate(sorted(study.glob("*.trip"))):
        driver = f"Secret {path.stem.partition('-')[0]}"
        assert main(["trip", "set", str(path), "--driver", driver, "--condition", "secret errand"]) == 0
        path.rename(study / f"secret-{number}.trip")


def test_a_trip_is_shared_without_its_names_places_markers_or_tags(tmp_path):
    trip, model, tags = troubled_trip(tmp_path / "secret.trip"), tmp_path / "secret.dlm", tmp_path / "secret.tags.csv"
    model.write_bytes(STARTER.read_bytes())
    [first, second, *_] = Report(trip, "--model", model, out=tmp_path / "secret.html").offered
    tags.write_text(
        f"moment,cause,note\n{first['moment']},bend,secret\n{second['moment']},secret quarrel,\nsecret@1s,bend,"
    )
    private = all_of(Report(trip, "--model", model, out=tmp_path / "secret.html"))
    shared = Report(trip, "--model", model, "--tags", tags, "--share", out=tmp_path / "shared.html")
    for telling in "secret", "alert(", "roundabout", "° n", first["place"].split(",")[0]:
        assert (telling in private, telling in all_of(shared)) == (True, False), telling
    assert {"Bend", "Other", "Tagged here (n = 2)"} <= {*shared.figures["Causes of high workload"]}
    assert not (tmp_path / "shared.tags.csv").exists()
    assert main(["report", str(trip), "--out", str(shared.path)]) == 1


@pytest.mark.parametrize(
    ("make", "figure"),
    [
        (lambda folder: distraction.planted_study(folder, drivers=3), "Distraction beside the tasks"),
        (lambda folder: forecasts.planted_study(folder, drivers=3), "A forecast beside what came"),
        (lambda folder: tiny_study(folder / "study", drivers=3), "Estimated workload of the drivers"),
    ],
    ids=["tasks", "ratings", "assisted"],
)
def test_a_study_is_shared_without_its_names_or_reasons(tmp_path, make, figure):
    make(tmp_path)
    study = next(tmp_path.rglob("*.trip")).parent.rename(tmp_path / "secret study")
    rename_everyone(study)
    assert main(["exclude", str(study), "secret-0", "--from", "1", "--to", "3", "--reason", "secret illness"]) == 0
    report = Report(study, "--share", out=tmp_path / "secret.html")
    assert "secret" not in all_of(report)
    assert any(text.startswith("Driver ") for text in report.figures[figure])
    assert "left out of the study" in report.text
