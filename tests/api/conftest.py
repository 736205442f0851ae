import tempfile

import pytest

from support.api import serve, write_table


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    gears = {
        "open": ["park"] * 300,
        "hold": ["reverse"] * 300,
        "changing": (["park"] * 4 + ["reverse"]) * 60,
    }
    return {name: write_table(folder / f"{name}.csv", gears) for name, gears in gears.items()}


def _shared(table):
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(table, "--from", 5, "--loop", "--speed", 5, "--socket", f"{folder}/api.sock") as served,
    ):
        yield served


@pytest.fixture(scope="module")
def opened(tables):
    """A runtime whose gate is always open."""
    yield from _shared(tables["open"])


@pytest.fixture(scope="module")
def holding(tables):
    """A runtime whose gate always holds."""
    yield from _shared(tables["hold"])
