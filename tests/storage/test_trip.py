import shutil
import sqlite3
import zlib
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pytest

from driveload.core.channels import Channel, Channels
from driveload.core.driver import Driver, Norm
from driveload.core.errors import UserError
from driveload.core.labels import Label
from driveload.core.records import TICK, Event
from driveload.core.span import Span
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip
from driveload.storage.writer import TripWriter
from driveload_native.chunks import pack, unpack
from support.trips import (
    cut_trip,
    full_line,
    lines,
    live_spans,
    logged_frames,
    random_span,
    read_steps,
    steps,
    write_trip,
)


def edit(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_everything_written_comes_back(tmp_path):
    header = TripHeader(
        vehicle='name = "Škoda"\n',
        channels=Channels([Channel("grip", "N", 1, (0, 500), {"loose": 0})]),
        driver=Driver("P01", {"speed": Norm(-5, 60)}),
        origin="simulated",
        condition="texting",
        phase="practice",
        started="2025-03-01T10:00:00Z",
        settings={"gate": {"hold": 0.5}},
        notes={"seed": [1, None]},
    )
    spans = [*live_spans(130), random_span(1500, first=90_000), random_span(3, 100_000, frames_per_tick=40_000)]
    labels = [Label(0, 4, 1, "prompt"), Label(np.int64(5), np.int64(9), np.float32(0.25), "rating")]
    path = tmp_path / "a drive #1?%20.trip"
    with TripWriter(path, header) as writer:
        for checksum in "zz", "aa", "zz":
            writer.add_bundle(checksum, checksum.encode())
        for span in spans:
            writer.write(span, lines(span))
        writer.add_labels(labels)
        writer.add_events([Event(7, "health", {})])
    with Trip(path) as trip:
        assert steps(*trip.spans()) == steps(*spans)
        assert list(trip.states()) == b"".join(map(lines, spans)).splitlines(keepends=True)
        assert trip.header.to_json() == header.to_json()
        assert trip.labels() == labels
        assert list(trip.bundles().items()) == [("zz", b"zz"), ("aa", b"aa")]
        assert trip.events("press") == [events[1] for span in spans for events in span.events.values()]
        assert trip.events()[-1] == Event(7, "health", {})
        assert (trip.complete, trip.duration) == (True, 10_000.2)
        assert len(next(trip.spans()).ticks) == 600
    assert list(tmp_path.iterdir()) == [path]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_trip_of_format_1_still_opens(tmp_path):
    """Made by following the manual, without the writer. Its channels are not in today's order."""
    numbers = [1, 1, 2, 2 * TICK, 1, 2, 150, 0x25, 2, 4, 1, 90, -10, 1, 1, -7, 12]
    chunk = bytearray()
    for number in numbers:
        bits = 2 * number if number >= 0 else -2 * number - 1
        while bits > 127:
            chunk.append(bits & 127 | 128)
            bits >>= 7
        chunk.append(bits)
    path = tmp_path / "old.trip"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"""
            PRAGMA application_id = 0x444C7472; PRAGMA user_version = 1;
            CREATE TABLE header (key, value); CREATE TABLE added_later (x);
            CREATE TABLE chunks (id INTEGER PRIMARY KEY, first_tick, last_tick, inputs, states, added_later);
            CREATE TABLE events (id INTEGER PRIMARY KEY, tick, t, kind, data);
            CREATE TABLE labels (id INTEGER PRIMARY KEY, t_start, t_end, value, source);
            CREATE TABLE bundles (id INTEGER PRIMARY KEY, checksum, content);
            INSERT INTO header VALUES ('vehicle', 'null'), ('origin', '"car"'), ('condition', 'null'),
                ('phase', '"main"'), ('started', 'null'), ('settings', '{{}}'), ('notes', '{{}}'), ('added_later', '1'),
                ('complete', 'true'), ('driver', '{{"name": "P01", "norms": {{"speed": [3, 4]}}}}'),
                ('channels', '[{{"name": "speed", "unit": "km/h", "decimals": 3, "limits": [0, 9], "states": {{}}}},
                    {{"name": "grip", "unit": "N", "decimals": 1, "limits": null, "states": {{}}}}]');
            INSERT INTO chunks VALUES (1, 200000000, 200000000, x'{zlib.compress(chunk + b"hi").hex()}', NULL, 0);
            INSERT INTO events VALUES (1, 200000000, 5, 'marker', '{{}}');
        """)
    with Trip(path) as trip:
        [[(t, inputs)]] = trip.spans()
        grip = trip.header.channels.index("grip")
        assert trip.header.driver == Driver("P01", {"speed": Norm(3, 4)})
    assert (t, inputs.events) == (2 * TICK, (Event(5, "marker", {}),))
    assert inputs.samples.tolist() == [(90, grip, -7), (80, grip, 5)]
    assert inputs.frames[["t", "id", "length", "flags", "bus"]].tolist() == [(150, 0x25, 2, 4, 1)]
    assert inputs.frames["data"].tobytes() == b"hi".ljust(64, b"\0")


@pytest.mark.parametrize("name", ["a.trip", "a.trip-wal"])
def test_nothing_is_overwritten(tmp_path, name):
    (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(UserError, match=f"{name}: already exists"):
        TripWriter(tmp_path / "a.trip", TripHeader())
    assert contents(tmp_path) == {name: b"mine"}


def test_inputs_that_could_not_be_read_back_are_refused(tmp_path):
    good, later, long_frame, odd_channel = random_span(5), *(random_span(5, first=5) for _ in range(3))
    long_frame.frames["length"][0] = 65
    odd_channel.samples["channel"][0] = len(Channels())
    wrong = [replace(later, ticks=later.ticks + 1), replace(later, frame_ends=later.frame_ends + 1)]
    with TripWriter(tmp_path / "a.trip", TripHeader()) as writer:
        writer.write(good)
        for span in good, long_frame, odd_channel, *wrong:
            with pytest.raises(ValueError, match=r"follow|range|must"):
                writer.write(span)
        with pytest.raises(ValueError, match="not a label"):
            writer.add_labels([Label(0, 1, float("nan"), "rating")])
    assert read_steps(tmp_path / "a.trip") == steps(good)


def test_an_interrupted_writer_does_not_mark_the_trip_complete(tmp_path):
    with suppress(KeyboardInterrupt), TripWriter(tmp_path / "a.trip", TripHeader()) as writer:
        writer.write(random_span(5))
        raise KeyboardInterrupt
    with Trip(tmp_path / "a.trip") as trip:
        assert (trip.complete, trip.duration) == (False, 0.4)


def test_a_trip_can_be_read_while_it_is_written(tmp_path):
    spans = live_spans(80)
    with TripWriter(tmp_path / "a.trip", TripHeader()) as writer:
        for span in spans[:40]:
            writer.write(span)
        with Trip(writer.path) as trip:
            for span in spans[40:]:
                writer.write(span)
            writer.close()
            assert (steps(*trip.spans()), trip.complete) == (steps(*spans[:40]), False)
            assert read_steps(shutil.copy(writer.path, tmp_path / "alone.trip")) == steps(*spans)


@pytest.mark.parametrize("endings", [["", "-wal", "-shm"], ["", "-wal"], [""]])
def test_a_cut_trip_opens_and_is_not_changed(tmp_path, endings, caplog):
    spans = live_spans(75)
    card = tmp_path / "card"
    card.mkdir()
    cut_trip(tmp_path, spans, card, endings)
    before = contents(card)
    found, written = read_steps(card / "cut.trip"), steps(*spans)
    assert contents(card) == before
    if "-wal" in endings:
        assert (found, caplog.text) == (written, "")
    else:
        assert found == written[: len(found)]
        assert len(written) - len(found) <= 50
        assert "copy that too" in caplog.text


def test_a_change_to_an_ended_trip_that_was_cut_short_is_not_seen(tmp_path, caplog):
    spans, whole, card = live_spans(75), tmp_path / "cut.trip", tmp_path / "card"
    with TripWriter(whole, TripHeader()) as writer:
        for span in spans:
            writer.write(span)
    card.mkdir()
    with closing(sqlite3.connect(whole)) as database:
        database.execute("PRAGMA cache_size = 1")  # so that the file is changed before the commit
        database.execute("UPDATE chunks SET inputs = zeroblob(length(inputs))")
        for file in tmp_path.glob("cut.trip*"):
            shutil.copy(file, card)
    before = contents(card)
    assert (read_steps(card / "cut.trip"), caplog.text) == (steps(*spans), "")
    assert contents(card) == before


def test_a_trip_opens_though_its_journal_goes_at_that_moment(tmp_path, monkeypatch):
    spans, path, copyfile = live_spans(20), tmp_path / "a.trip", shutil.copyfile
    with TripWriter(path, TripHeader()) as writer:
        for span in spans:
            writer.write(span)
    with closing(sqlite3.connect(path)) as database:
        database.execute("DELETE FROM chunks")
        assert (tmp_path / "a.trip-journal").exists()

        def copy_too_late(*files):
            database.rollback()
            return copyfile(*files)

        monkeypatch.setattr(shutil, "copyfile", copy_too_late)
        assert read_steps(path) == steps(*spans)
        assert not database.in_transaction


def test_a_trip_opens_on_a_read_only_card(tmp_path, small_disk):
    spans = live_spans(20)
    cut_trip(tmp_path, spans, small_disk.path)
    write_trip(small_disk.path / "whole.trip", spans)
    small_disk.remount("ro")
    assert read_steps(small_disk.path / "cut.trip") == read_steps(small_disk.path / "whole.trip") == steps(*spans)


@pytest.mark.parametrize("content", [b"", b"t,speed\n0,1\n" * 99])
def test_another_kind_of_file_is_named_as_such(tmp_path, content):
    (tmp_path / "a.trip").write_bytes(content)
    for path in tmp_path / "a.trip", tmp_path:
        with pytest.raises(UserError, match="not a driveload trip"):
            Trip(path)
    with pytest.raises(UserError, match=r"b\.trip: No such file"):
        Trip(tmp_path / "b.trip")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA application_id = 7", "not a driveload trip"),
        ("PRAGMA user_version = 2", "format 2 is newer"),
        ("DROP TABLE labels", "no table 'labels'"),
        ("DELETE FROM header WHERE key = 'driver'", "header cannot be read"),
        ("UPDATE header SET value = '7', crc = NULL WHERE key = 'vehicle'", "'vehicle' has the wrong type"),
        ("UPDATE chunks SET inputs = 'text'", "none of its inputs can be read"),
    ],
)
def test_an_unusable_trip_names_the_cause(tmp_path, change, message):
    path = write_trip(tmp_path / "a.trip", live_spans(2))
    edit(path, change)
    with pytest.raises(UserError, match=message):
        read_steps(path)


@pytest.mark.parametrize("damage", ["flipped", "short", "bomb", "repeated", "absent"])
def test_a_damaged_chunk_costs_only_itself(tmp_path, damage, caplog):
    spans = live_spans(9)
    path = write_trip(tmp_path / "a.trip", spans)
    [(earlier,), (blob,)] = edit(path, "SELECT inputs FROM chunks WHERE id IN (3, 4)")
    blobs = {
        "flipped": blob[:99] + bytes([blob[99] ^ 1]) + blob[100:],
        "short": zlib.compress(zlib.decompress(blob)[:-1]),
        "bomb": zlib.compress(bytes(17 << 20), 1) if damage == "bomb" else None,
        "repeated": earlier,
    }
    edit(path, "UPDATE chunks SET inputs = ? WHERE id = 4", blobs.get(damage))
    assert read_steps(path) == steps(*spans[:3], *spans[4:])
    assert caplog.text.count("using the good part") == 1


def test_a_bad_sector_or_a_short_copy_leaves_the_rest(tmp_path, caplog):
    spans = live_spans(150)
    whole, written = write_trip(tmp_path / "a.trip", spans).read_bytes(), [step[:3] for step in steps(*spans)]
    middle = len(whole) // 8192 * 4096
    for content, least in (whole[:middle] + bytes(4096) + whole[middle + 4096 :], 0.9), (whole[:middle], 0.4):
        caplog.clear()
        (tmp_path / "b.trip").write_bytes(content)
        found = [step[:3] for step in read_steps(tmp_path / "b.trip")]
        assert least * len(written) < len(found) < len(written)
        assert set(found) < set(written)
        assert "using the good part" in caplog.text


def test_whatever_unpacks_is_safe_to_index_with():
    span = random_span(4, frames_per_tick=2)
    chunk = pack(span.ticks, span.frames, span.frame_ends, span.samples, span.sample_ends, 22)
    random, accepted = np.random.default_rng(1), 0
    for _ in range(5000):
        changed = bytearray(chunk)
        changed[random.integers(len(chunk))] = random.integers(256)
        try:
            parts = unpack([bytes(changed)], bytes(range(22)), -1)
        except ValueError:
            continue
        accepted += 1
        kinds = span.ticks, span.frames, span.frame_ends, span.samples, span.sample_ends
        found = Span(*(np.frombuffer(part, kind.dtype) for part, kind in zip(parts, kinds, strict=True)))
        assert np.diff(found.ticks, prepend=-1).min() > 0
        for ends, records in (found.frame_ends, found.frames), (found.sample_ends, found.samples):
            assert np.diff(ends, prepend=0).min() >= 0
            assert ends[-1] == len(records)
        assert found.frames["length"].max() <= 64
        assert set(found.samples["channel"]) <= set(range(22))
    assert 0 < accepted < 5000


@pytest.mark.parametrize(
    ("log", "ids"),
    [
        ("subaru/drive.log", {0xD0, 0xD1, 0x140, 0x141, 0x154}),
        ("vw/parked.log", {0x86, 0xFD, 0x101, 0x106, 0x120, 0x121, 0x126, 0x30B}),
    ],
)
def test_an_hour_of_a_real_car_takes_at_most_25_mb(tmp_path, data, log, ids):
    frames = logged_frames(data / "cars" / log, ids)
    drive = list(Span.by_stamp(np.arange(240) * TICK, frames))
    with TripWriter(tmp_path / "a.trip", TripHeader()) as writer:
        empty = writer.path.stat().st_size
        for start in range(0, len(drive), 5):
            part = drive[start : start + 5]
            writer.write(Span.of(part), b"".join(full_line(t) for t, _ in part))
    assert read_steps(writer.path) == steps(drive)
    assert (writer.path.stat().st_size - empty) * 3600 / 24 < 25e6


def test_a_changed_byte_in_a_label_an_event_or_the_header_is_noticed(tmp_path, caplog):
    path = tmp_path / "a.trip"
    with TripWriter(path, TripHeader(driver=Driver("P01"))) as writer:
        writer.add_labels([Label(0, 1, 1, "prompt"), Label(2, 3, 0, "rating")])
        writer.add_events([Event(0, "marker", {"text": "bridge"})])
    path.write_bytes(path.read_bytes().replace(b"prompt", b"prumpt").replace(b"bridge", b"fridge"))
    with Trip(path) as trip:
        assert (trip.labels(), trip.events(), trip.damaged) == ([Label(2, 3, 0, "rating")], [], True)
    assert caplog.text.count("checksum is wrong") == 2
    path.write_bytes(path.read_bytes().replace(b"P01", b"P03"))
    with pytest.raises(UserError, match=r"header cannot be read.*checksum"):
        Trip(path)
