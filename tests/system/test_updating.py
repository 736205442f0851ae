"""An update, on slots that are files. tests/image has it on the virtual board."""

import io
import json
import os
import random
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from driveload.core.errors import UserError
from driveload.system import switching
from driveload.system.receiving import Receiver, offer
from driveload.system.slots import CHUNK, LABEL_AREA, Label, Slot, checksum, digest
from driveload.system.switching import MOST_TRIES, Card, motion_of, switch, working_parts
from driveload_tools.fleet.ssh import as_root
from driveload_tools.image.card import DATA_START, SLOT_SIZE, SLOT_STARTS, write_system
from driveload_tools.image.host import BUILDING, missing
from support.api import until
from support.running_car import car
from support.updates import small_image

SIZE = 6 * CHUNK + LABEL_AREA
A, B, C = (random.Random(seed).randbytes(CHUNK) for seed in "abc")
ALL = {"ssh", "the runtime", "the bus main"}


class PowerCutError(Exception):
    pass


@pytest.fixture
def slots(tmp_path):
    """The running one, the spare, and an image's."""
    with (tmp_path / "card").open("wb") as file:
        file.truncate(3 * SIZE)
    running, spare, new = (Slot(tmp_path / "card", number * SIZE, SIZE) for number in range(3))
    with running, spare, new:
        write_system(running, A + B, b"kernel", b"initrd", "old")
        write_system(new, B + C + A, b"kernel", b"new initrd", "new")
        yield running, spare, new


def digests(slot):
    return [digest(slot.chunk(number)) for number in range(slot.label().chunks)]


def receive(running, spare, new, change=bytes):
    """The chunks that were asked for."""
    asked, said = [], io.BytesIO()

    class Desktop(io.BytesIO):
        def read(self, _):
            asked.append(int(said.getvalue().split()[-1]))
            return change(new.chunk(asked[-1]))

    Receiver(running, spare, Desktop(offer(new.label(), digests(new))), said).receive()
    return asked


def test_only_what_is_in_neither_slot_is_sent(slots):
    running, spare, new = slots
    assert receive(*slots) == [1, 4]
    assert spare.label() == replace(new.label(), number=2, stage="waiting")
    assert digests(spare) == digests(new)
    assert receive(*slots) == []
    assert receive(running, spare, running) == []
    assert spare.label() is None  # the update is called off


@pytest.mark.parametrize("change", [lambda chunk: chunk[:-1], lambda chunk: b"x" + chunk[1:]])
def test_what_arrives_damaged_is_not_switched_to(slots, change):
    with pytest.raises(UserError, match="arrived damaged"):
        receive(*slots, change)
    assert slots[1].label() is None


def test_a_card_that_drops_a_write_is_found_out(slots, monkeypatch):
    monkeypatch.setattr(slots[1], "set_chunk", lambda number, content: None)
    with pytest.raises(UserError, match="reads back damaged"):
        receive(*slots)
    assert slots[1].label() is None


def test_a_system_on_trial_does_not_give_up_its_way_back(slots):
    running, spare, _ = slots
    spare.set_label(before := running.label())
    running.set_label(replace(before, stage="trial"))
    with pytest.raises(UserError, match="on trial"):
        receive(*slots)
    assert spare.label() == before


def test_one_update_at_a_time(slots, tmp_path):
    with Slot(tmp_path / "card") as other:
        other.lock()
        with pytest.raises(UserError, match="another update"):
            receive(*slots)


def test_offers_that_are_refused(slots):
    running, spare, new = slots
    many = digests(new) * 2
    large = offer(replace(new.label(), checksum=checksum(many), end=2 * new.label().end), many)
    for line in b"", b"[]\n", b"[" * 100_000, offer(new.label(), many), large:
        with pytest.raises(UserError, match="a slot holds 6" if line is large else "not a system"):
            Receiver(running, spare, io.BytesIO(line), io.BytesIO())


def test_a_cut_in_any_write_leaves_no_label_on_a_system_that_is_not_whole(slots, monkeypatch):
    running, spare, new = slots
    before, write, chance = (running.label(), digests(running)), os.pwrite, random.Random(0)
    for count in range(8):
        write_system(spare, C + C, b"older kernel", b"older initrd", "older")
        writes = iter(range(count))

        def tearing(descriptor, content, offset, writes=writes):
            if next(writes, None) is None:
                write(descriptor, content[: chance.randrange(min(len(content), 200))], offset)
                raise PowerCutError
            write(descriptor, content, offset)

        with monkeypatch.context() as patch, suppress(PowerCutError):
            patch.setattr(os, "pwrite", tearing)
            receive(*slots)
        assert (running.label(), digests(running)) == before
        assert spare.label() is None or checksum(digests(spare)) == spare.label().checksum
    assert spare.label().checksum == new.label().checksum  # the last was not cut


def test_a_label_keeps_any_text():
    label = Label("c", 1, 2, 3, "0.2", problem="a=b\\\0 \N{SNOWMAN}%41", worked="ssh\nthe bus main")
    assert Label.decode(label.encode()) == label


class PlayedCard(Card):
    """Its clock runs as fast as it is asked. `motion`, `working` and `restarts` are functions of the time."""

    def __init__(self, folder, motion=lambda t: "parked", working=lambda t: ALL, restarts=lambda t: 0):
        self.hurry, self.judged, self.trial_s = folder / "hurry", folder / "judged", switching.TRIAL_S
        self.t, self.rebooted_at, self._motion = 0, None, motion
        self.working, self.restarts = lambda: working(self.t), lambda: restarts(self.t)

    def status(self):
        motion = self._motion(self.t)
        signals = [{"state": "stale" if motion == "silent" else "ok"}]
        state = {"motion": None if motion in ("silent", "unknown") else motion}
        return None if motion == "absent" else {"state": state, "signals": signals}

    def last_words(self):
        return "ImportError"

    def reboot(self):
        self.rebooted_at = self.t

    def wait(self):
        self.t += 1
        if self.t > 3000:
            raise PowerCutError
        return self.t


@pytest.mark.parametrize(
    ("motion", "when"),
    [
        (lambda t: "moving" if t < 500 else "parked", 510),
        (lambda t: "parked" if t % 60 < 8 else "reversing", None),
        (lambda t: "standing" if t % 200 else "moving", None),  # a queue
        (lambda t: "standing", 301),
        (lambda t: "silent" if t % 50 else "moving", None),  # a loose plug
        (lambda t: "silent", 61),
        (lambda t: "absent", 61),
        (lambda t: "unknown", None),
    ],
)
def test_the_switch_waits_until_the_car_is_parked(slots, tmp_path, motion, when):
    running, spare, _ = slots
    spare.set_label(replace(running.label(), stage="waiting"))
    with suppress(PowerCutError):
        switch(card := PlayedCard(tmp_path, motion), running, spare)
    assert card.rebooted_at == when
    assert spare.label().stage == ("trial" if when else "waiting")
    assert set(spare.label().worked.splitlines()) == (ALL if when else set())


def test_a_system_that_never_comes_up_is_tried_a_few_times(slots, tmp_path):
    running, spare, _ = slots
    spare.set_label(replace(running.label(), stage="waiting"))
    starts = [PlayedCard(tmp_path) for _ in range(MOST_TRIES + 2)]
    for card in starts:
        switch(card, running, spare)
    assert [bool(card.rebooted_at) for card in starts] == [True] * MOST_TRIES + [False, False]
    assert spare.label().problem == "it did not come up in 3 tries"


@pytest.mark.parametrize(
    ("play", "problem", "reboot"),
    [
        ({}, "", None),
        ({"working": lambda t: ALL if t > 100 else {"ssh"}}, "", None),
        ({"restarts": lambda t: t > 5}, "", None),
        ({"restarts": lambda t: t // 12, "motion": lambda t: "absent"}, "keeps stopping: ImportError", 36),
        ({"working": lambda t: {"ssh"}, "motion": lambda t: "absent"}, "does not: the runtime", 242),
        ({"working": lambda t: ALL - {"ssh"}}, "does not: ssh", 253),
        (
            {"working": lambda t: ALL - {"the bus main"}, "motion": lambda t: "moving" if t < 900 else "parked"},
            "does not: the bus main",
            910,
        ),
    ],
)
def test_a_system_is_kept_if_all_that_worked_still_does(slots, tmp_path, play, problem, reboot):
    running, spare, _ = slots
    running.set_label(replace(running.label(), stage="trial", worked="\n".join(ALL)))
    switch(card := PlayedCard(tmp_path, **play), running, spare)
    assert running.label().stage == ("failed" if problem else "good")
    assert running.label().problem.endswith(problem)
    assert (card.rebooted_at, card.judged.exists()) == (reboot, True)


def test_what_a_real_runtime_shows(monkeypatch):
    with car() as running:
        monkeypatch.setenv("DRIVELOAD_SOCKET", str(running.served.path))
        until(lambda: motion_of(Card().status()) == "silent")
        assert working_parts(Card().status()) == {"the runtime", "recording", "the model", "the output stdout"}
        running.ignite()
        until(lambda: motion_of(Card().status()) == "moving")
        assert working_parts(Card().status()) >= {"the bus main", "the car's motion"}
    assert Card().status() is None


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    if missing(BUILDING):
        pytest.skip("it needs the programs that build an image")
    return small_image(tmp_path_factory.mktemp("image") / "card.img", "new", A)


def board(tmp_path, program):
    """Options that have `update` run this Python in place of ssh."""
    (tmp_path / "ssh.py").write_text(f"import sys\n{program}")
    return "--ssh", shlex.join([sys.executable, "-IS", str(tmp_path / "ssh.py")])


@pytest.mark.parametrize(
    ("offset", "said"),
    [
        (SLOT_STARTS[0] + 1000, "damaged"),
        (SLOT_STARTS[0] + 2 * CHUNK, "damaged"),
        (SLOT_STARTS[0] + 9 * CHUNK, "damaged"),
        (SLOT_STARTS[0] + SLOT_SIZE - LABEL_AREA + 20, "damaged"),
        (446 + 16 + 15, "cut short or damaged"),
        (510, "not a card image"),
    ],
)
def test_a_damaged_image_reaches_no_board(in_process, image, tmp_path, offset, said):
    with image.open("r+b", buffering=0) as file:
        byte = os.pread(file.fileno(), 1, offset)
        os.pwrite(file.fileno(), bytes([byte[0] ^ 1]), offset)
        try:
            ssh = board(tmp_path, f"open({str(tmp_path / 'reached')!r}, 'w')")
            assert said in in_process("update", image, "car1", *ssh, fails=True).stderr
        finally:
            os.pwrite(file.fileno(), byte, offset)
    assert not (tmp_path / "reached").exists()


def test_files_that_are_no_whole_image(in_process, image, tmp_path):
    with image.open("rb") as file:
        record = file.read(512)
    released = record[:494] + bytes(16) + record[510:]
    for content, size, said in (
        (record, DATA_START, "cut short"),
        (released, 512, "first release"),
        (b"", 0, "not a card"),
    ):
        (tmp_path / "card.img").write_bytes(content)
        os.truncate(tmp_path / "card.img", size)
        assert said in in_process("update", tmp_path / "card.img", "car1", fails=True).stderr
    assert "no such file" in in_process("update", tmp_path, "car1", fails=True).stderr


def test_each_board_gets_a_line_that_says_what_became_of_it(in_process, image, tmp_path):
    with Slot(image, SLOT_STARTS[0], SLOT_SIZE) as slot:
        new = {field: getattr(slot.label(), field) for field in Label.__slots__}
    old = new | {"release": "old"}
    reports = {
        "kept": {"running": new, "spare": old, "motion": "parked"},
        "driving": {"running": old, "spare": new | {"stage": "waiting"}, "motion": "moving"},
        "undone": {"running": old, "spare": new | {"stage": "failed", "problem": "it smoked"}, "motion": "parked"},
    }
    program = f"""
host = sys.argv[1].removeprefix("root@")
if host == "released":
    sys.exit("driveload: unknown command 'board receive'")
if "receive" in sys.argv[2]:
    input()
    print("running" if host == "same" else "written")
elif host != "lost":
    print({ {host: json.dumps(report) for host, report in reports.items()} }[host])
"""
    hosts = [*reports, "released", "same", "lost"]
    said = in_process("update", image, *hosts, "--wait", 1, *board(tmp_path, program), fails=True).stdout
    lines = {line.split()[0]: " ".join(line.split()[1:]) for line in said.splitlines()}
    for host, start, words in (
        ("kept", "ok", "came up healthy"),
        ("driving", "ok", "when the car is parked"),
        ("same", "ok", "already"),
        ("undone", "FAILED it has gone back to old", "it smoked"),
        ("released", "FAILED", "only one system"),
        ("lost", "FAILED", "driveload board systems"),
    ):
        assert lines[host].startswith(start)
        assert words in lines[host]


def test_hosts_are_named_as_for_push():
    hosts = "car1", "driveload@car1:2222", "SSH://me@corp@[fd00::1]:22"
    assert [as_root(host) for host in hosts] == ["root@car1", "root@car1:2222", "root@[fd00::1]:22"]


@pytest.mark.parametrize("meanwhile", ["sys.exit(255)", "input()"], ids=["refusing", "silent"])
def test_ctrl_c_does_not_wait_for_a_board_that_is_restarting(image, tmp_path, meanwhile):
    asked = tmp_path / "asked"
    program = f"""
if "receive" in sys.argv[2]:
    input()
    print("written")
else:
    open({str(asked)!r}, "w")
    {meanwhile}
"""
    command = [sys.executable, "-m", "driveload", "update", image, "car1", *board(tmp_path, program)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as updating:
        try:
            assert "written and verified" in updating.stderr.readline()
            until(asked.exists)
            # Any thread may get a signal. Linux prefers the one whose id is given, and the first is the main thread.
            threads = [int(task.name) for task in Path(f"/proc/{updating.pid}/task").iterdir()]
            os.kill(threads[1], signal.SIGTERM)
            assert updating.wait(30) == 143
        finally:
            updating.kill()
