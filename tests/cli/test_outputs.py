"""No command replaces what it could not make again."""

import os
import shutil

import pytest

from driveload.bundle.loading import SHIPPED, STARTER
from driveload.storage.files import partial_file, remove_leftovers, scratch_folder
from driveload.storage.outputs import check_output
from driveload.storage.writer import change_header
from driveload_tools.cli.hil import JUNIT
from driveload_tools.hil.runner import Result, junit
from support.recordings import PROFILE

USERS_FILES = {
    "raw.log": "(1700000000.000000) can0 100#E803\n",
    "from-zero.log": "(0000000000.000000) can0 7FF#E803\n",
    "table.csv": "t,speed\n0,10\n",
    "long.csv": "t,channel,value\n0,speed,999\n",
    "from-r.csv": '"t","speed"\n0,999\n',
    "coded.csv": '"trip","driver","condition","phase","protocol","speed","my_note"\n',
    "causes.csv": "\ufeffmoment,trip,cause\na@1,a,bend\n",
    "study.tags.csv": "\ufeffmoment,trip,cause\na@1,a,bend\n",
    "exclusions.toml": '[[exclude]]\ntrip = "a.trip"\nreason = "sick"\n',
    "car.toml": PROFILE,
    "mine.jsonl": '{"t": 0.0, "note": "set off"}\n',
    "mine.parquet": "PAR1 and the rest",
    "mine.html": "<!doctype html>\n<title>My thesis</title>\n",
    "mine.dlm": "notes",
}
COMMANDS = [
    "replay a.trip --out",
    "decode a.trip --out",
    "convert a.trip --format csv --out",
    "convert a.trip --format parquet --out",
    "convert a.trip --format candump --out",
    "convert study --table prompts --format csv --out",
    "evaluate study --predictions",
    "report a.trip --out",
    "export run --out",
    "map town.osm --out",
    "hil --junit",
    "vehicle import car.dbc --force --out",
    "train study --out",
    "simulate --out",
    "image --out",
    "image wheel --out",
]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study").mkdir()
    for name in "a.trip", "b.trip", "study/c.trip":
        shutil.copy(SHIPPED / "demo.trip", name)
    change_header(tmp_path / "study/c.trip", {"drive_ids": ["c" * 20]})  # another drive than the other two
    for name, speed in ("slow.csv", 10), ("fast.csv", 90):
        (tmp_path / name).write_text(f"t,speed\n0,{speed}\n1,{speed + 1}\n")
    return tmp_path


@pytest.fixture
def stamps(here):
    try:
        os.setxattr(here, "user.trial", b"")
    except (OSError, AttributeError):
        pytest.skip("this file system has no extended attributes")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_replaces_a_users_file(in_process, here, command):
    for name, text in USERS_FILES.items():
        (here / name).write_text(text, encoding="utf-8")
    (here / "link.csv").symlink_to("b.trip")
    shutil.copy(STARTER, "model.bin")
    before = files_in(here)
    its_own = {"export": "model.bin", "vehicle": "car.toml"}.get(command.split()[0])
    for name in {*USERS_FILES, "b.trip", "link.csv", "model.bin"} - {its_own}:
        assert f"driveload: {name}: " in in_process(*command.split(), name, fails=True).stderr
    assert files_in(here) == before


@pytest.mark.parametrize("name", ["study/new.trip", "b.trip-wal", "new.dlm", "study.tags.csv"])
def test_an_output_does_not_take_a_name_that_would_be_misread(in_process, here, name):
    assert "a name that ends in" in in_process("decode", "a.trip", "--out", name, fails=True).stderr
    assert not (here / name).exists()


@pytest.mark.parametrize(
    "command",
    [
        "replay slow.csv --out out",
        "decode slow.csv --out out",
        "convert slow.csv --format csv --out out",
        "convert slow.csv --format parquet --out out",
        "convert a.trip --format candump --out out",
    ],
)
def test_a_command_replaces_its_own_output_even_without_a_stamp_and_makes_it_private(in_process, here, command):
    for _ in range(2):
        in_process(*command.split())
    content = (here / "out").read_bytes()
    (here / "out").unlink()
    (here / "out").write_bytes(content)
    in_process(*command.split())
    assert ((here / "out").read_bytes(), (here / "out").stat().st_mode & 0o777) == (content, 0o600)


@pytest.mark.parametrize("out", ["prompts.csv", "prompts.parquet"])
def test_a_table_without_a_stamp_follows_its_study(in_process, here, out):
    in_process("convert", "study", "--table", "prompts", "--out", f"first-{out}")
    (here / out).write_bytes((here / f"first-{out}").read_bytes())
    shutil.move("a.trip", "study")
    in_process("convert", "study", "--table", "prompts", "--out", out)
    assert (here / out).stat().st_size > (here / f"first-{out}").stat().st_size


@pytest.mark.parametrize("command", ["decode", "convert"])
def test_an_output_is_replaced_until_it_is_edited_or_its_source_goes(in_process, here, stamps, command):
    out = here / "out.csv"
    for source in "slow.csv", "fast.csv":
        in_process(command, source, "--out", out)
    assert "90" in out.read_text()
    (here / "fast.csv").unlink()
    assert "no longer there" in in_process(command, "slow.csv", "--out", out, fails=True).stderr
    out.unlink()
    in_process(command, "slow.csv", "--out", out)
    out.write_text(edited := out.read_text().replace("11", "11.5"))
    assert "has been changed" in in_process(command, "slow.csv", "--out", out, fails=True).stderr
    assert out.read_text() == edited


def test_hil_knows_its_own_report(here):
    (here / "hil.xml").write_bytes(junit("local", [Result("drive", "passed", 1.0)]))
    assert check_output(here / "hil.xml", JUNIT) is None


def test_an_empty_file_is_replaced_and_a_link_is_followed(in_process, here):
    (here / "empty").touch()
    (here / "link").symlink_to("empty")
    in_process("decode", "slow.csv", "--out", "link")
    assert (here / "empty").read_text() == "t,channel,value\n0,speed,10\n1,speed,11\n"


def test_leftovers_go_but_not_the_work_of_a_living_process(here):
    (here / ".adding-x1y2z3_4").mkdir()
    dead = [here / ".adding-x1y2z3_4" / "a.trip", here / ".driveload-0123456789abcdef.partial"]
    for path in *dead, here / ".adding-notes":
        path.touch()
    with partial_file(here, private=True) as partial, scratch_folder(here) as scratch:
        remove_leftovers(here)
        assert {*here.glob(".*")} == {partial, scratch, here / ".adding-notes"}
