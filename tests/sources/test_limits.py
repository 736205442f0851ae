"""What every reader of users' files says of one that is too large, cut short, or not text."""

import bz2
import gzip
import struct
import tracemalloc
import zlib

import can
import pytest

from driveload.core.errors import UserError
from driveload.core.settings import Section
from driveload.service.planned_messages import read_messages
from driveload_tools.importers.osm.reading import read_extract
from driveload_tools.report.moments import read_tags
from support.recordings import candump, samples_in, saved, spans_in

READERS = {
    "table": (samples_in, "t,speed\n0,50\n"),
    "messages": (read_messages, "t,text\n0,Fuel\n"),
    "tags": (read_tags, "moment,cause\nP1@5s,junction\n"),
}


@pytest.mark.parametrize("name", READERS)
def test_what_is_not_plain_text_is_named(tmp_path, name):
    read, text = READERS[name]
    for content, cause in (text.encode("utf-16"), "UTF-16"), (b"PK\3\4", "workbook"):
        with pytest.raises(UserError, match=cause):
            read(saved(tmp_path, content))


@pytest.mark.parametrize("filler", [b"\n", b"1"], ids=["empty lines", "one line"])
def test_a_gzip_bomb_is_refused(tmp_path, filler):
    path = saved(tmp_path, gzip.compress(candump().encode()) + gzip.compress(filler * (1 << 20)) * 1000)
    with pytest.raises(UserError, match="unpacks to over 200 times its size"):
        spans_in(path)


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress)])
def test_an_extract_that_is_a_bomb_is_refused(tmp_path, suffix, pack):
    content = pack(b'<osm version="0.6"><node user="') + pack(b"1" * (1 << 20)) * 100
    with pytest.raises(UserError, match="unpacks to over 200 times its size"):
        read_extract(saved(tmp_path, content, f"map.osm.{suffix}"))


def test_a_blf_is_read_up_to_a_container_that_would_fill_the_memory(tmp_path, caplog):
    with can.BLFWriter(path := tmp_path / "drive.blf") as writer:
        for message in can.CanutilsLogReader(saved(tmp_path, candump())):
            writer(message)
    packer = zlib.compressobj()
    start, more = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    body = struct.pack("<H6xL4x", 2, 100) + start + more * 300
    path.write_bytes(path.read_bytes() + struct.pack("<4sHHLL", b"LOBJ", 16, 1, 16 + len(body), 10) + body)
    tracemalloc.start()
    try:
        assert sum(len(span.frames) for span in spans_in(path)) == 120
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()
    assert "cut short or damaged" in caplog.text


def test_a_long_gzipped_log_of_one_repeated_frame_is_no_bomb(tmp_path):
    text = candump(ids=[0x100], count=30_000, data="#0" + "00" * 64) + candump(start=1_700_003_000)
    assert sum(len(span.frames) for span in spans_in(saved(tmp_path, gzip.compress(text.encode(), 6)))) == 30_120


@pytest.mark.parametrize(("end", "warned"), [("\n", False), ("\r\n", False), ("\n  ", False), ("", True)])
def test_a_table_whose_last_number_may_be_cut_gets_a_notice(tmp_path, caplog, end, warned):
    assert samples_in(saved(tmp_path, "t,speed\n0,58\n1,5" + end))[-1] == (1, "speed", 5000)
    assert ("may have been cut short" in caplog.text) == warned


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a = 1\r\nname = \u201ccar\u201d\r\n", "line 2, column 8.; retype the left double quotation mark"),
        ('name =\u00a0"car"', "retype the no-break space"),
        ("a = 1\rb = 2\r", "Unix or Windows line ends"),
        ("a =\n", r"column 4\)$"),
        ("a" + ".a" * 200_000 + " = 1", "nested too deeply"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_settings_file_is_refused_with_a_cause_that_may_not_be_seen(text, cause):
    with pytest.raises(UserError, match=cause):
        Section.parse(text, "car.toml")
