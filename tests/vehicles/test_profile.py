import math
import re
from pathlib import Path

import pytest

from driveload.core.channels import BUILT_IN, MAX_CHANNELS, Channels
from driveload.core.errors import UserError
from driveload.core.records import EXTENDED_ID
from driveload.vehicles.decoding import decoder_for
from driveload.vehicles.model import Bus
from driveload.vehicles.profile import built_in_names, load_vehicle, parse_vehicle
from driveload.vehicles.units import factor
from support.vehicles import profile

PLACE = 'id = 1\nbits = "0|8@1+"\n'
SPEED = f"[speed]\n{PLACE}"


def test_the_manuals_example_loads():
    manual = (Path(__file__).parents[2] / "docs/reference/vehicles.md").read_text("utf-8")
    vehicle = parse_vehicle(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1], "manual")
    assert not any(decoder_for(vehicle).counts().values())
    assert [bus.name for bus in vehicle.buses] == ["main", "chassis"]


def test_buses_know_their_ids_and_lengths():
    vehicle = profile(
        f'{SPEED}[brake]\nid = 1\nbits = "23|16@0+"\n[buses.fd]\nbitrate = 250000\n'
        '[yaw_rate]\nbus = "fd"\nid = 0x800\nbits = "64|8@1+"\nsign_bit = 80'
    )
    assert vehicle.buses == (
        Bus("main", 500_000, None, {1: 4}),
        Bus("fd", 250_000, 2_000_000, {0x800 | EXTENDED_ID: 11}),
    )


@pytest.mark.parametrize("name", ["steering_angel", "yawrate", "Speed", "steering", "throttle", "busses"])
def test_a_near_miss_is_an_own_channel_only_on_request(name):
    table = f'[{name}]\n{PLACE}unit = "x"\n'
    with pytest.raises(UserError, match="did you mean"):
        profile(table)
    assert profile(table + "own = true").channels.own[0].name == name


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ("", "no channels"),
        ("bitrat = 1\n" + SPEED, "did you mean 'bitrate'"),
        ("bitrate = 500\n" + SPEED, "bits a second"),
        ("data_bitrate = 2000000\nsample_point = 0.8\n" + SPEED, "in % of a bit"),
        ("sample_point = 80\n" + SPEED, "only for CAN FD"),
        (f"[[speed]]\n{PLACE}", "one table"),
        (SPEED + "scael = 2", "[speed]: unknown key 'scael'; did you mean 'scale'"),
        (SPEED + "scale = 0", "cannot be 0"),
        (SPEED + 'scale = "0,1"', "must be a number"),
        (SPEED + "scale = 1e300", "too large"),
        (SPEED + 'unit = "deg"', "use one of km/h, m/s, mph"),
        (SPEED + "full_scale = 3", "only for a channel in %"),
        (SPEED + "float = true", "32 or 64"),
        (SPEED + "sign_bit = 3", "not part of 'bits'"),
        (SPEED + 'plus = { bits = "4|8@1+" }', "overlaps"),
        (SPEED + "range = [5, 1]", "[lowest, highest]"),
        (SPEED + "scale = -1\nrange = [0, 250]", "negate it"),
        (SPEED + 'bus = "body"', "[buses.body]"),
        (SPEED + "multiplexer = 3", "must be a table"),
        (SPEED + 'multiplexer = { bits = "8|2@1+" }', "either 'value'"),
        (SPEED + 'multiplexer = { bits = "8|2@1+", value = 4 }', "from 0 to 3"),
        (SPEED + 'states = { 0 = "off" }', "only for a channel of states"),
        (SPEED + "decimals = 1", "built in"),
        ('[speed]\nbits = "0|8@1+"', "'id' is missing"),
        ('[speed]\nid = -1\nbits = "0|8@1+"', "'id' must be from 0"),
        ('[speed]\nid = 0x800\nextended = false\nbits = "0|8@1+"', "11 bits"),
        ('[speed]\nid = 1\nbits = "0|8"', "such as"),
        ('[speed]\nid = 1\nbits = "0|65@1+"', "1 to 64"),
        ('[speed]\nid = 1\nbits = "504|2@0+"', "past the end"),
        (f'[brake]\n{PLACE}unit = "bar"', "add 'full_scale'"),
        (f"[gear]\n{PLACE}", "states = {"),
        (f'[gear]\n{PLACE}states = {{ 0 = "prak" }}', "did you mean 'park'"),
        (f"[gear]\n{PLACE}states = {{ park = 0 }}", "number first"),
        (f"[gear]\n{PLACE}states = {{ 1 = 1, 0x1 = 2 }}", "twice"),
        (f"[automation]\n{PLACE}scale = 2", "does not apply"),
        (f"[road]\n{PLACE}", "states = {"),
        ('[turn_signal]\nid = 1\nleft = "0|1@1+"', "'right'"),
        ('[turn_signal]\nid = 1\nleft = "0|2@1+"\nright = "1|1@1+"', "overlap"),
        ('[turn_signal]\nid = 1\nleft = "0|8@1+"\nright = "8|8@1+"', "up to 4 bits"),
        (f'[turn_signal]\n{PLACE}left = "0|1@1+"\nright = "1|1@1+"', "'bits' does not go with"),
        (f"[grip]\n{PLACE}", "'unit'"),
        (f'["a,b"]\n{PLACE}unit = ""', "letters, digits"),
        (
            "".join(f'[own{n}]\n{PLACE}unit = ""\n' for n in range(MAX_CHANNELS)),
            f"at most {MAX_CHANNELS - len(BUILT_IN)}",
        ),
    ],
    ids=lambda text: text[-30:],
)
def test_a_mistake_names_the_file_and_the_mend(tables, message):
    with pytest.raises(UserError, match=rf"^car\.toml.*{re.escape(message)}"):
        profile(tables)


@pytest.mark.parametrize(
    ("channel", "spellings", "size"),
    [
        ("speed", ["KM/H", "kph", "km / h", "Unit_KiloMeterPerHour"], 1),
        ("speed", ["m/s", "Unit_MeterPerSecon"], 3.6),
        ("speed", ["MPH", "miles per hour"], 1.609344),
        ("steering_angle", ["°", "º", "Degrees", "Unit_DegreOfArc", "Grad", "°Grad"], 1),
        ("yaw_rate", ["°/s", "deg/sec", "deg/sek", "°Grad/s", "Unit_DegreOfArcPerSecon"], 1),
        ("yaw_rate", ["rad/s", "radians per second"], 180 / math.pi),
        ("lateral_accel", ["m/s/s", "m/s²", "m/s2", "m/s**2", "Unit_MeterPerSeconSquar"], 1),
        ("lateral_accel", ["g", "G", "Unit_ForceOfGravi"], 9.80665),
        ("accelerator", ["%", "percent", "Unit_PerCent"], 1),
        ("eda", ["µS"], 1),
        ("brake", ["bar", "N", ""], None),
        ("steering_angle", ["deg/s"], None),
    ],
)
def test_units(channel, spellings, size):
    assert [factor(unit, Channels()[channel]) for unit in spellings] == pytest.approx([size] * len(spellings))


def test_a_profile_is_found_by_name_or_by_file(tmp_path):
    assert {"subaru", "rav4", "vw-mqb"} <= set(built_in_names())
    built_in = load_vehicle("VW-MQB")
    path = tmp_path / "saved on Windows.toml"
    path.write_text(built_in.text, "utf-8-sig", newline="\r\n")
    assert load_vehicle(str(path)).signals == built_in.signals
    with pytest.raises(UserError, match="did you mean 'subaru'"):
        load_vehicle("suburu")
    with pytest.raises(UserError, match="vehicle import"):
        load_vehicle("car.dbc")
