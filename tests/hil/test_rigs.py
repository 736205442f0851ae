"""The command, on the local rig."""

import os
from xml.etree import ElementTree

import pytest

from support.bundles import write_bundle
from support.hil_reports import BRIEF, outcomes, passed

pytestmark = pytest.mark.slow

# As on a board, the nets take seconds to make. The trip must still replay to the same states.
SLOW_JOBS = """
import threading
from driveload.service.runtime import JobsOnThreads
start = JobsOnThreads.start
JobsOnThreads.start = lambda self, job: threading.Timer(2, start, [self, job]).start()
"""


def test_a_pass_a_skip_and_a_failure_are_each_reported_as_such(driveload, tmp_path):
    own = tmp_path / "a <b> & c.toml"
    own.write_text('[[step]]\ndo = "start"\n[[step]]\nwithin = 0.1\nexpect.buses.mian.state = "up"\n')
    result = driveload("hil", own, "imu", "drive", "--junit", tmp_path / "out.xml", fails=True)
    assert outcomes(tmp_path / "out.xml") == {
        "a <b> & c": ("failure", "step 2 (expect): buses has no 'mian'; did you mean 'main'?"),
        "imu": ("skipped", "it has no I2C bus"),
        "drive": ("passed", None),
    }
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["3", "1", "0", "1"]
    assert result.stdout.splitlines()[-1] == "1 failed, 1 skipped, 1 passed"


def test_a_run_that_only_skips_is_no_success(driveload):
    assert driveload("hil", "clock", fails=True).stdout.splitlines()[-1] == "1 skipped"


def test_a_users_log_is_sent_with_its_other_frames_and_their_model_is_used(driveload, tmp_path):
    lines = [
        f"({n / 100:.6f}) can0 {frame}\n"
        for n in range(300)
        for frame in (f"00000123#{n:04X}", f"456##1{n:024X}", "789#R", "00A#01")
    ]
    (tmp_path / "own.log").write_text("".join(lines))
    (tmp_path / "car.toml").write_text("""
        name = "Own"
        bitrate = 500000
        data_bitrate = 2000000
        speed = { id = 0x123, extended = true, bits = "7|16@0+", scale = 0.1, unit = "km/h" }
        steering_angle = { id = 0x456, bits = "87|16@0+", scale = 0.1, unit = "deg" }
    """)
    bundle = write_bundle(tmp_path / "own.dlm")
    (tmp_path / "own.toml").write_text(f"""
        vehicle = "car.toml"
        recording = "own.log"
        step = [
            {{ do = "start", expect.model.checksum = "{bundle.checksum}" }},
            {{ do = "send", expect.rig.sent = 1200 }},
            {{ do = "stop", expect.trip.frames = 600 }},
            {{ do = "same_samples" }},
        ]
    """)
    assert "1 passed" in driveload("hil", tmp_path / "own.toml", "--model", tmp_path / "own.dlm").stdout


def test_a_clients_samples_that_are_refused_fail_the_scenario(driveload, tmp_path):
    """The demo trip's position is supplied, while the GPS gives one too."""
    (tmp_path / "own.toml").write_text("""
        devices = ["client", "gps"]
        step = [
            { do = "gps" },
            { do = "start", expect.sensors.gps.state = "up" },
            { do = "play", expect.rig.restarts = 1 },
        ]
    """)
    assert (
        "step 3 (play): the client's samples were refused" in driveload("hil", tmp_path / "own.toml", fails=True).stdout
    )


@pytest.mark.slow
def test_all_that_this_machine_can_play(tmp_path):
    found = passed(tmp_path / "out.xml", *BRIEF)
    assert found == {"bad-model", "decoding", "drive", "gps", "link", "prompts", "silence"}


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_whole_assisted_drive(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SLOW_JOBS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert passed(tmp_path / "out.xml", "assisted") == {"assisted"}
