import pytest

from driveload import DEMO_TRIP
from driveload.cli.main import main


@pytest.fixture(scope="session")
def demo_log(tmp_path_factory):
    """Of the vehicle `simulator`."""
    path = tmp_path_factory.mktemp("log") / "drive.log"
    assert main(["convert", str(DEMO_TRIP), "--out", str(path)]) == 0
    return path
