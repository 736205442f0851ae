import pytest

from driveload.core.errors import UserError
from driveload.vehicles.profile import load_vehicle, parse_vehicle
from support.recordings import PROFILE, candump, frames_in, saved

OTHER_IDS = list(range(0x200, 0x220))


def mixed(*logs):
    return "".join(sorted("".join(logs).splitlines(keepends=True)))


def test_the_interface_with_the_profiles_ids_is_chosen(tmp_path, caplog):
    caplog.set_level("INFO")
    text = mixed(candump([0x100, 0x200], 3000, data="FFFF"), candump(count=3000, interface="can1"))
    frames = frames_in(saved(tmp_path, text))
    assert {(bus, data) for _, bus, _, data in frames} == {(0, b"\xe8\3")}
    assert len(frames) == 12000
    assert "reading can1" in caplog.text


def test_two_equal_interfaces_need_a_choice(tmp_path):
    path = saved(tmp_path, mixed(candump(), candump(interface="can1", data="0100")))
    with pytest.raises(UserError, match=r"can0 and can1 .* --interface"):
        frames_in(path)
    assert {data for *_, data in frames_in(path, interfaces=["can1"])} == {b"\1\0"}
    with pytest.raises(UserError, match=r"'can7'.* can0, can1"):
        frames_in(path, interfaces=["can7"])
    with pytest.raises(UserError, match="once for each bus"):
        frames_in(path, interfaces=["can0", "can1"])


def test_a_second_bus(tmp_path, caplog):
    gear = '[buses.body]\nbitrate = 125000\n[parking_brake]\nbus = "body"\nid = 0x100\nbits = "0|1@1+"\n'
    car = parse_vehicle(PROFILE + gear, "test")
    frames = frames_in(saved(tmp_path, mixed(candump([0x100], data="0100"), candump(interface="can1"))), car)
    assert {(bus, data) for _, bus, id_, data in frames if id_ == 0x100} == {(0, b"\xe8\3"), (1, b"\1\0")}
    assert not caplog.text


@pytest.mark.parametrize("shared", [[], [0x100]])
def test_another_cars_log(tmp_path, shared):
    with pytest.raises(UserError, match=r"expected ids 0x100 0x101 0x102 0x103, but saw .*0x200"):
        frames_in(saved(tmp_path, candump(shared + OTHER_IDS)))


def test_the_user_may_insist(tmp_path):
    assert len(frames_in(saved(tmp_path, candump([0x100, *OTHER_IDS])), interfaces=["can0"])) == 30


@pytest.mark.parametrize("ids", [[0x100], [0x100, *OTHER_IDS[:7]], [0x100, 0x101, *OTHER_IDS]])
def test_some_of_the_ids_are_enough(tmp_path, caplog, ids):
    assert {id_ for _, _, id_, _ in frames_in(saved(tmp_path, candump(ids)))} == set(ids) - set(OTHER_IDS)
    assert "accelerator (0x103)" in caplog.text


def test_the_ignition_may_come_on_late(tmp_path):
    text = candump([0x100, *OTHER_IDS], 1000) + candump(start=1_700_000_100)
    assert len(frames_in(saved(tmp_path, text))) == 1120


def test_an_interface_that_appears_later_is_mentioned(tmp_path, caplog):
    frames_in(saved(tmp_path, candump(count=3000) + candump(interface="can1", start=1_700_000_300)))
    assert "later on can1" in caplog.text


@pytest.mark.parametrize("profile", ["subaru", "rav4", "vw-mqb"])
@pytest.mark.parametrize("log", ["subaru/drive.log", "rav4/drive.log", "vw/parked.log"])
def test_real_logs_fit_only_their_own_profiles(data, caplog, log, profile):
    if log[:2] == profile[:2]:
        assert frames_in(data / "cars" / log, load_vehicle(profile))
        assert not caplog.text
    else:
        with pytest.raises(UserError, match="expected ids"):
            frames_in(data / "cars" / log, load_vehicle(profile))
