import tomllib

import can
import canmatrix.formats
import pytest

from driveload.core.channels import DRIVING, TURN_SIGNAL
from driveload.core.errors import UserError
from driveload.core.records import EXTENDED_ID, MISSING
from driveload.sources.can.adapter import to_frames
from driveload.vehicles.decoding import decoder_for
from driveload.vehicles.profile import load_vehicle, parse_vehicle
from driveload_tools.importers.dbc import reading as dbc_module
from driveload_tools.importers.dbc.profile import choose, profile_text
from driveload_tools.importers.dbc.reading import read_dbc
from support.dbcs import scrambled

CAR = """VERSION ""
NS_ :
    CM_
    VAL_
BU_: ECU
BO_ 16 Chassis: 8 ECU
 SG_ WheelSpeedFL : 0|16@1+ (0.01,0) [0|655.35] "km/h" ECU
 SG_ TargetSpeed : 16|16@1+ (0.01,0) [0|655.35] "km/h" ECU
 SG_ VehSpd : 32|16@1+ (0.01,0) [0|655.32] "km/h" ECU
 SG_ Querbeschleunigung : 48|8@1- (0.1,0) [0|1] "m/s²" ECU
BO_ 32 Steering: 8 ECU
 SG_ Lenkradwinkel : 0|13@1+ (0.1,0) [0|800] "°" ECU
 SG_ VZ_Lenkradwinkel : 20|1@1+ (1,0) [0|1] "" ECU
 SG_ YawRate : 39|16@0- (0.01,0) [0|65535] "°/s" ECU
BO_ 48 Gearbox: 8 ECU
 SG_ GearLever : 0|4@1+ (1,0) [0|15] "" ECU
 SG_ CruiseState : 8|3@1+ (1,0) [0|7] "" ECU
CM_ SG_ 16 VehSpd "From the
four wheels; filtered";
VAL_ 48 GearLever 0 "P" 1 "Reverse" 2 "N" 3 "D" 4 "2nd gear" 15 "Error" ;
VAL_ 48 CruiseState 0 "not active" 1 "enabled" 2 "active" 7 "fault" ;
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "car.dbc").write_bytes(text.encode(encoding))
        return read_dbc(tmp_path / "car.dbc")

    return read


def profile(dbc, *requests):
    return profile_text(dbc, "Car", choose(dbc, requests))


def one_signal(layout, more="", message="1 M: 8"):
    return f"BO_ {message} ECU\n SG_ {layout} ECU\n{more}\n"


def decoded(text, frame_id, data):
    vehicle = parse_vehicle(text, "test")
    message = can.Message(arbitration_id=frame_id, is_extended_id=frame_id > 0x7FF, data=bytes.fromhex(data))
    samples = decoder_for(vehicle).decode(to_frames([message], [0], 0))
    channels = vehicle.channels
    return {
        channels[channel].name: None if value == MISSING else round(value * channels[channel].step, 3)
        for _, channel, value in samples.tolist()
    }


def test_the_proposed_profile_decodes_real_values_and_blanks_only_fault_codes(read):
    text = profile(read(CAR))
    assert decoded(text, 16, "11112222 1027 ec00") == {"speed": 100, "lateral_accel": -2}
    assert decoded(text, 16, "00000000 feff 1e00") == {"speed": None, "lateral_accel": 3}
    assert decoded(text, 32, "c8001000 ff38 0000") == {"steering_angle": -20, "yaw_rate": -2}
    tables = tomllib.loads(text)
    assert tables["gear"]["states"] == {"0": "park", "1": "reverse", "2": "neutral", "3": "drive", "4": 2}
    assert tables["automation"]["states"] == {"0": "off", "1": "off", "2": "on"}
    assert "# CHECK" not in text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        pytest.param(CAR.replace("\n", "\r\n"), "utf-8-sig", id="BOM and CRLF"),
        pytest.param(CAR.replace(" ", "\t").replace(",0)", ", 0 )"), "utf-8", id="tabs and spaces"),
        pytest.param(CAR.replace(" ;", "").replace('";', '"'), "utf-8", id="no semicolons"),
        pytest.param(CAR + 'BA_ "GenMsgCycleTime" BO_ 16 "fast";\n', "utf-8", id="odd attribute"),
        pytest.param(
            one_signal('A : 0|16@1+ (1,0) [0|1] ""', ' SG_ B : 4|16@0+ (1,0) [0|1] "" ECU') + CAR, "utf-8", id="overlap"
        ),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_profile(read, text, encoding):
    assert profile(read(text, encoding)) == profile(read(CAR))


def test_a_unit_that_is_not_utf8_is_taken_for_the_usual_one_and_flagged(read):
    text = profile(read(CAR, "cp1252"))
    assert decoded(text, 32, "c8001000 ff38 0000") == {"steering_angle": -20, "yaw_rate": -2}
    assert text.count("# CHECK: the DBC's unit cannot be read without the right --encoding") == 3


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_file_in_a_named_encoding_imports_as_in_utf8(read, in_process, tmp_path, encoding):
    text, out = CAR.replace("Reverse", "Rückwärts"), tmp_path / "car.toml"
    expected = profile(read(text))
    (tmp_path / "car.dbc").write_text(text, encoding)
    in_process("vehicle", "import", tmp_path / "car.dbc", "--out", out, "--name", "Car", "--encoding", encoding)
    assert out.read_text("utf-8") == expected


def test_a_signal_too_coarse_for_a_sensor_comes_last_and_is_flagged(read):
    coarse = one_signal('YR1Z : 7|16@0- (1,0) [0|0] "rad/s"')
    assert "CHECK: it moves in steps of 57.3 deg/s" in profile(read(coarse))
    fine = one_signal('YR : 1|10@0+ (0.244,-125) [0|0] "deg/s"', message="2 N: 8")
    assert tomllib.loads(profile(read(coarse + fine)))["yaw_rate"]["id"] == 2


@pytest.mark.parametrize("name", ["MainMode_ACC", "CRUISE_MAIN_ACTIVE", "ACC_RESUME_ACTIVE"])
def test_the_cruise_controls_switches_do_not_say_that_it_drives(read, name):
    switch = one_signal(f'{name} : 0|1@1+ (1,0) [0|1] ""', ' SG_ Speed : 8|16@1+ (0.01,0) [0|0] "km/h" ECU')
    assert "automation" not in tomllib.loads(profile(read(switch)))


def test_a_29_bit_id_without_its_flag_keeps_its_signals_and_values(read):
    lever = one_signal('Gear : 0|4@1+ (1,0) [0|0] ""', 'VAL_ 419361024 Gear 7 "R";', "419361024 Lever: 8")
    text = profile(read(one_signal('Other : 0|8@1+ (1,0) [0|0] ""') + lever))
    assert decoded(text, 419361024, "07") == {"gear": -1}


def test_what_cannot_be_read_is_named_and_lands_in_no_other_message(read):
    dbc = read(
        one_signal('Speed : 0|8@1+ (1,0) [0|0] "mph"', ' SG_ Broken : 8|@1+ (1,0) [0|0] "" ECU')
        + one_signal('YawRate : 0|8@1- (1,0) [0|0] "deg/s"', 'VAL_ 1 Speed 1 "open', "0x2 Hex: 8")
        + one_signal('Orphan m1 : 0|8@1+ (1,0) [0|0] ""', message="3 Third: 8")
    )
    assert [signal.path for signal in dbc.signals] == ["M.Speed"]
    starts = ["line 3: SG_ Broken", "line 4: BO_ 0x2 Hex", "line 6: VAL_ 1 Speed", "Third.Orphan"]
    assert all(note.startswith(start) for note, start in zip(dbc.skipped, starts, strict=True))


def test_nested_multiplexers_floats_and_fd(read):
    text = profile(
        read(
            one_signal('Page M : 0|8@1+ (1,0) [0|0] ""', message=f"{5 | EXTENDED_ID} Big: 64")
            + ' SG_ Row m2M : 8|8@1+ (1,0) [0|0] "" ECU\n SG_ Speed m3 : 96|32@1- (1,0) [0|0] "m/s" ECU\n'
            + f"SIG_VALTYPE_ {5 | EXTENDED_ID} Speed : 1;\nSIG_VALTYPE_ {5 | EXTENDED_ID} Row : 0;\n"
            + f"SG_MUL_VAL_ {5 | EXTENDED_ID} Row Page 2-2;\nSG_MUL_VAL_ {5 | EXTENDED_ID} Speed Row 3-4, 9-9;\n"
            + 'BA_ "Baudrate" 250000;\n'
        )
    )
    tables = tomllib.loads(text)
    assert (tables["bitrate"], tables["data_bitrate"]) == (250_000, 2_000_000)
    assert tables["speed"] == {
        "id": 5,
        "extended": True,
        "bits": "96|32@1-",
        "float": True,
        "multiplexer": [{"bits": "0|8@1+", "values": [2]}, {"bits": "8|8@1+", "values": [3, 4, 9]}],
        "scale": 1,
        "unit": "m/s",
    }


@pytest.mark.parametrize(
    ("layout", "more", "expected"),
    [
        ("0|8@1+ (1,0) [0|250]", "", [0, 250]),
        ("0|8@1+ (1,0) [0|1]", "", None),
        ("0|8@1+ (1,0) [0|0]", 'VAL_ 1 Speed 0 "Init" 254 "Init" 255 "SNA";', [0, 253]),
        ("0|8@1+ (1,-2) [0|253]", "", None),
        ("0|8@1- (1,0) [-127|127]", "", [-127, 127]),
        ("0|8@1- (1,0) [0|255]", "", None),
    ],
)
def test_a_range_is_kept_only_where_it_trims_reserved_codes(read, layout, more, expected):
    text = profile(read(one_signal(f'Speed : {layout} "km/h"', more)))
    assert tomllib.loads(text)["speed"].get("range") == expected


@pytest.mark.parametrize("signal", ["Speed", "GasPedal", "BrakePressure"])
@pytest.mark.parametrize("unit", ["", "bananas"])
def test_an_absent_or_unknown_unit_is_flagged(read, signal, unit):
    assert "# CHECK: the DBC" in profile(read(one_signal(f'{signal} : 0|8@1+ (1,0) [0|255] "{unit}"')))


def test_a_bare_name_is_found_by_its_comment(read):
    dbc = read(one_signal('Sig7 : 0|16@1- (0.1,0) [0|0] "rad/s"', 'CM_ SG_ 1 Sig7 "Yaw rate of the body";'))
    assert "yaw_rate" in tomllib.loads(profile(dbc))


def test_requests_negate_remove_and_add(read):
    requests = ["speed=none", "Steering_Angle=-steering.lenkradwinkel", "own:wheel=WheelSpeedFL"]
    text = profile(read(CAR), *requests)
    assert decoded(text, 16, "1027 0000 0000 0000") == {"wheel": 100, "lateral_accel": 0}
    assert decoded(text, 32, "c8001000 0000 0000")["steering_angle"] == 20
    assert decoded(text, 32, "ff1f0000 0000 0000")["steering_angle"] is None


@pytest.mark.parametrize(
    ("requests", "message"),
    [
        (["sped=Chassis.VehSpd"], "did you mean 'speed'"),
        (["speed=Chassis.VehSpeed"], "did you mean 'Chassis.VehSpd'"),
        (["speed"], "CHANNEL=MESSAGE.SIGNAL"),
        (["speed=none", "speed=VehSpd"], "twice"),
        (["gear=-GearLever"], "cannot be negated"),
    ],
)
def test_a_mistaken_request_is_explained(read, requests, message):
    with pytest.raises(UserError, match=message):
        choose(read(CAR), requests)


def test_the_files_text_stays_text(read):
    comment = 'CM_ SG_ 1 X "a\x0b\x7f\x1b[2J\n[brake]\nid = 1";'
    dbc = read(one_signal('X : 0|8@1+ (1,0) [0|0] "\\u0000\x7f\'"', comment))
    tables = tomllib.loads(profile_text(dbc, 'My "car"\\', choose(dbc, ["own:mine=X"])))
    assert (tables["name"], tables["mine"]["unit"]) == ('My "car"\\', "\\u0000 '")
    assert "brake" not in tables


def test_files_that_are_no_use_are_refused(read, monkeypatch):
    with pytest.raises(UserError, match="no signals found"):
        read("(1.0) can0 123#00\n")
    with pytest.raises(UserError, match="--signal speed="):
        profile(read(one_signal('EngineSpeed : 0|16@1+ (1,0) [0|0] "rpm"')))
    monkeypatch.setattr(dbc_module, "MAX_BYTES", 100)
    with pytest.raises(UserError, match="may have up to"):
        read(CAR)


def test_the_command_follows_a_log_and_overwrites_only_when_forced(driveload, tmp_path):
    dbc, log, out = tmp_path / "car.dbc", tmp_path / "car.log", tmp_path / "car.toml"
    dbc.write_text(CAR + " SG_ Broken\n", encoding="utf-8")
    log.write_text("(1.000000) can0 010#0000000000000000\n")
    out.write_text("mine")
    assert "--force" in driveload("vehicle", "import", dbc, "--out", out, fails=True).stderr
    assert "an input" in driveload("vehicle", "import", dbc, "--out", dbc, "--force", fails=True).stderr
    assert out.read_text() == "mine"
    result = driveload("vehicle", "import", dbc, "--out", out, "--log", log, "--force")
    assert "Chassis.VehSpd" in result.stdout
    assert "skipped line 22: SG_ Broken" in result.stderr
    assert [signal.channel.name for signal in load_vehicle(str(out)).signals] == ["speed", "lateral_accel"]


@pytest.mark.parametrize(
    ("name", "path", "differing"),
    [
        ("subaru", "subaru/subaru.dbc", set()),
        ("rav4", "rav4/toyota.dbc", {"brake"}),
        ("vw-mqb", "vw/vw_mqb.dbc", set()),
    ],
)
def test_real_cars_get_the_driving_signals_of_their_built_in_profiles(data, name, path, differing):
    def places(vehicle):
        return {s.channel.name: (s.id, s.bits, s.plus, s.sign_bit) for s in vehicle.signals}

    proposed = places(parse_vehicle(profile(read_dbc(data / "cars" / path)), path))
    built_in = places(load_vehicle(name))
    assert {channel for channel in DRIVING if proposed.get(channel) != built_in.get(channel)} == differing


@pytest.mark.parametrize(
    ("signals", "more", "requests"),
    [
        (["LEFT_BLINKER : 0|1@1+", "RIGHT_BLINKER : 1|1@1+"], "", []),
        (["TurnSigRh : 1|1@1+", "TurnSigLh : 0|1@1+", "Blinker_li_def : 5|1@1+"], "", []),
        (["LampL : 0|1@1+", "LampR : 1|1@1+"], "", ["turn_signal=LampR"]),
        (
            ["TurnIndicator : 0|2@1+"],
            'VAL_ 1 TurnIndicator 0 "None" 1 "Left" 2 "Right" 3 "Left and right (both)" ;',
            [],
        ),
    ],
)
def test_an_indicator_is_found_as_two_sides_or_as_one_field(read, signals, more, requests):
    lines = "".join(f' SG_ {signal} (1,0) [0|0] "" ECU\n' for signal in signals)
    text = profile(read(f"BO_ 1 Body: 1 ECU\n{lines}\n{more}\n"), *requests)
    found = [decoded(text, 1, f"0{raw}") for raw in range(4)]
    assert found == [{"turn_signal": TURN_SIGNAL[state]} for state in ("off", "left", "right", "hazard")]


def test_a_time_gap_is_a_headway_but_a_distance_and_the_drivers_setting_are_not(read):
    signals = {"Headway": "m", "TimeGapSetting": "s", "TimeGap": "ms", "ABS_Active": "", "ABS_Fault": ""}
    lengths = {name: 1 if "ABS" in name else 8 for name in signals}
    lines = (
        f' SG_ {name} : {8 * byte}|{lengths[name]}@1+ (1,0) [0|0] "{unit}" ECU\n'
        for byte, (name, unit) in enumerate(signals.items())
    )
    text = profile(read(f"BO_ 1 Radar: 8 ECU\n{''.join(lines)}"))
    assert decoded(text, 1, "0102fa0100") == {"abs": 1, "headway": 0.25}


def test_a_reversing_light_that_is_off_is_some_other_gear(tmp_path):
    path = tmp_path / "car.dbc"
    path.write_text('BO_ 1 Body: 1 ECU\n SG_ ReverseLight : 0|1@1+ (1,0) [0|1] "" ECU\n')
    dbc = read_dbc(path)
    assert tomllib.loads(profile_text(dbc, "car", choose(dbc)))["gear"]["states"] == {"0": "other", "1": "reverse"}


def message(heading, *signals, more=""):
    """Each signal is its name, its layout and its unit."""
    lines = "".join(f' SG_ {name} : {layout} [0|0] "{unit}" ECU\n' for name, layout, unit in signals)
    return f"BO_ {heading}: 8 ECU\n{lines}\n{more}\n"


def chosen(dbc):
    return {channel: table for channel, table, *_ in choose(dbc) if table}


@pytest.mark.parametrize(
    ("channel", "unit", "right", "wrong"),
    [
        ("speed", "kph", "Veh_V_Actl", "GPS_Speed"),
        ("speed", "km/h", "VITESSE_VEHICULE", "RELATIVE_SPEED"),
        ("speed", "km/h", "Fahrzeugreferenzgeschwindigkeit", "Wunschgeschwindigkeit"),
        ("speed", "", "VEHSPD", "SETSPEED_SPEED"),
        ("speed", "", "RoadSpeed", "EngineSpeed"),
        ("yaw_rate", "rad/s", "VehYaw_W_Actl", "TrlrYaw_W_Actl"),
        ("steering_angle", "deg", "StrWhAng", "StrWhAngReq"),
        ("accelerator", "%", "AccelPedalPos1", "AccelPedalPos2"),
        ("accelerator", "%", "Fahrpedalstellung", "ClutchPedalPos"),
        ("brake", "%", "BrkPdlPos", "BrakeBalance"),
    ],
)
def test_a_name_is_read_word_by_word(read, channel, unit, right, wrong):
    dbc = read(message("1 M", (wrong, "0|16@1- (0.01,0)", unit), (right, "16|16@1- (0.01,0)", unit)))
    assert chosen(dbc)[channel].signal.name == right


def test_a_name_with_an_unknown_word_is_flagged(read):
    dbc = read(message("1 M", ("Conveyor_Speed", "0|16@1+ (0.01,0)", "km/h"), ("ParkBrakeChime", "16|1@1+ (1,0)", "")))
    assert list(chosen(dbc)) == ["speed"]
    assert "'conveyor'" in chosen(dbc)["speed"].doubts[0]


def test_wheels_give_a_mean_speed_and_a_switch_gives_a_brake(read):
    wheels = [(f"Whl_{at}", f"{12 * i}|12@1+ (0.1,-10)", "km/h") for i, at in enumerate(["FL", "FR", "RL", "RR"])]
    labels = 'VAL_ 1 BrakePedal 0 "Init" 1 "Not applied" 2 "Driver applying" 3 "Fault";'
    text = profile(read(message("1 M", *wheels, ("BrakePedal", "48|2@1+ (1,0)", ""), more=labels)))
    assert decoded(text, 1, "58 8225 80 0228 02") == {"speed": 52, "brake": 10}
    assert decoded(text, 1, "58 8225 80 f2ff 01") == {"speed": None, "brake": 0}
    assert "# CHECK" not in text


@pytest.mark.parametrize(
    ("name", "labels", "channel", "states"),
    [
        ("CruiseState", "STANDBY ENABLED OVERRIDE FAULT", "automation", ["off", "on", "on"]),
        ("CruiseState", "Off Enabled Regulating Override", "automation", ["off", "off", "on", "on"]),
        ("GearPosition", "Neutral First Second Reverse", "gear", ["neutral", 1, 2, "reverse"]),
    ],
)
def test_states_come_from_the_value_table(read, name, labels, channel, states):
    listed = " ".join(f'{raw} "{label}"' for raw, label in enumerate(labels.split()))
    text = profile(read(message("1 M", (name, "0|3@1+ (1,0)", ""), more=f"VAL_ 1 {name} {listed};")))
    assert list(tomllib.loads(text)[channel]["states"].values()) == states


def test_a_gear_that_never_drives_and_a_field_past_its_message_are_flagged(read):
    signals = ("Gear", "0|3@1+ (1,0)", ""), ("VehicleSpeed", "56|16@0+ (0.01,0)", "km/h")
    tables = chosen(read(message("1 M", *signals, more='VAL_ 1 Gear 0 "N" 1 "R" 2 "Avanti";')))
    assert "forward gear" in tables["gear"].doubts[0]
    assert "needs 10 bytes" in tables["speed"].doubts[0]


def test_a_lorry_is_read_by_pgn_without_the_codes_for_not_available(read):
    speed, parking = (
        ("WheelBasedVehicleSpeed", "8|16@1+ (0.00390625,0)", "km/h"),
        ("ParkingBrakeSwitch", "2|2@1+ (1,0)", ""),
    )
    gear = ("TransCurrentGear", "24|8@1+ (1,-125)", "")
    text = profile(read(message(f"{0x98FEF1FE} CCVS1", speed, parking) + message(f"{0x98F005FE} ETC2", gear)))
    tables = tomllib.loads(text)
    assert (tables["bitrate"], tables["speed"]["pgn"], tables["speed"].get("source")) == (250_000, 0xFEF1, None)
    assert tables["speed"]["range"] == [0, 0xFAFF / 256]
    assert tables["parking_brake"]["states"] == {"0": "off", "1": "on"}
    assert [tables["gear"]["states"][raw] for raw in ("124", "125", "137", "251")] == ["reverse", "neutral", 12, "park"]


@pytest.mark.parametrize("form", ["kcd", "sym", "arxml"])
def test_other_formats_give_the_same_readings(read, tmp_path, form):
    matrix = canmatrix.formats.loadp_flat(str(read(CAR).path), dbcImportEncoding="utf-8")
    path = tmp_path / f"car.{form.upper()}"
    canmatrix.formats.dumpp({"": matrix}, str(path), form, symExportEncoding="utf-8")
    text = profile(read_dbc(path))
    assert decoded(text, 16, "11112222 1027 ec00") == {"speed": 100, "lateral_accel": -2}
    assert decoded(text, 32, "c8001000 ff38 0000") == {"steering_angle": -20, "yaw_rate": -2}
    assert decoded(text, 48, "0102") == {"gear": -1, "automation": 1}
    path.write_text("<cut short")
    with pytest.raises(UserError, match=r"cannot read it as|no signals found"):
        read_dbc(path)


@pytest.mark.parametrize("line_end", [b"\r", b"\r\n"])
def test_a_sym_file_may_have_any_line_ends(read, tmp_path, line_end):
    matrix = canmatrix.formats.loadp_flat(str(read(CAR).path), dbcImportEncoding="utf-8")
    path = tmp_path / "car.sym"
    canmatrix.formats.dumpp({"": matrix}, str(path), "sym", symExportEncoding="utf-8")
    clean = profile(read_dbc(path))
    path.write_bytes(line_end.join(path.read_bytes().splitlines()))
    assert profile(read_dbc(path)) == clean


def test_names_that_are_codes_give_nothing_without_a_check(read):
    tables = chosen(read(scrambled(CAR)))
    assert tables["gear"].signal.id == 48
    assert all(table.doubts for table in tables.values())
