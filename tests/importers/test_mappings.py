"""The built-in mappings. The headings are those of real exports, and the values are invented."""

import zipfile

import pytest

from support.forms import decoded, refusal

TORQUE = (
    "GPS Time, Device Time, Longitude, Latitude,GPS Speed (Meters/second), Altitude, Bearing, G(x),"
    "Ambient air temp(°F),GPS vs OBD Speed difference(km/h),Speed (OBD)(mph),Throttle Position(Manifold)(%)\n"
)
RACECHRONO = 'This file is created using RaceChrono v10.2.3 ( http://racechrono.com/ ).\nSession title,"A"\nNote,\n\n'
VBOX = """File created on 05/03/2024 @ 23:59:00

[header]
satellites
time
latitude
longitude
velocity {}
heading

[comments]
Log Rate (Hz) : 01.00

[column names]
sats time lat long velocity heading Latacc Gear

[data]
000 235958.50 +0000.00000 +0000.00000 000.00 000.00 +0.00 +1.5E+00
137 235959.50 +3120.00000 +0060.00000 050.00 090.00 +0.10 +1.5E+00
137 000000.50 +3120.00000 +0060.00000 050.00 090.00 +0.10 +1.5E+00
"""
OPENDS = (
    "Driving Task: a.xml\nCreation Time: 2024-03-05 09:15:10.000\nDriver: A\nUsed Format = Time (ms) : Timestamp : "
)
LOCATION = "time,seconds_elapsed,altitude,latitude,bearing,horizontalAccuracy,longitude,speed\n"
NEON_GAZE = "section id,recording id,timestamp [ns],gaze x [px],worn,blink id,azimuth [deg],elevation [deg]\n"
E4 = {
    "EDA.csv": "1700000000.000000\n4.000000\n0.000000\n2.500000\n",
    "HR.csv": "1700000010.000000\n1.000000\n85.00\n",
    "IBI.csv": "1700000000.000000, IBI\n19.5,0.75\n20.3,0.8\n",
    "TEMP.csv": "1700000000.000000\n4.000000\n31.5\n31.5\n",
    "ACC.csv": "1700000000.000000, 1700000000.000000, 1700000000.000000\n32.0, 32.0, 32.0\n1,2,63\n",
    "tags.csv": "",
    "info.txt": ".csv files in this archive are in the following format:\n",
}

# The app, its file, and all readings of some channels. An empty channel must not be there.
EXPORTS = {
    "Torque in mph, in Portuguese, restarted": (
        "Torque",
        TORQUE + "-,05-ago.-2024 18:57:56.800,-,-,-,-,-,2.5,50,-,0,12\n"
        "Mon Aug 05 18:57:57 GMT+01:00 2024,05-ago.-2024 18:57:57.800,-7.9,38.1,4.4,239,90,2.5,50,∞,10,20\n"
        + TORQUE
        + "Mon Aug 05 18:57:58 GMT+01:00 2024,05-ago.-2024 18:57:58.800,-7.9,38.1,0.0,239,0.0,2.5,-,-,-,-\n",
        {
            "speed": {0: 0, 1: 16.093},
            "accelerator": {0: 12, 1: 20},
            "heading": {1: 90},
            "outside_temperature": {0: 10, 1: 10},
            "longitude": {1: -7.9, 2: -7.9},
            "lateral_accel": {},
        },
    ),
    "Torque without a dongle": (
        "Torque",
        TORQUE + "".join(f"-,05-Mar-2024 09:15:1{t}.000,11,48,10.0,500,90,0,-,-,-,-\n" for t in range(2)),
        {"speed": {0: 36, 1: 36}},
    ),
    "Torque with few columns, stopped in mid-row": (
        "Torque",
        "Device Time,Speed (GPS)(mph)\n05-Mar-2024 09:15:10.000,10\n05-Mar-2024 09:15:11.000,20\n05-Mar-2024 09:1",
        {"speed": {0: 16.093, 1: 32.187}},
    ),
    "Car Scanner, stopped in mid-row": (
        "Car Scanner",
        '"SECONDS";"PID";"VALUE";"UNITS"\n"9";"Vehicle speed";"40";"km/h"\n"10";"Vehicle speed";"41";"km',
        {"speed": {0: 40}},
    ),
    "SimObserver, slow to start": (
        "SimObserver",
        "VidTime SimTime Velocity Throttle Brake Steer \n" + "0 0 . . . . \n" * 12 + "1 1 10 0 0 0 \n",
        {"speed": {1: 36}},
    ),
    "GPSLogger": (
        "GPSLogger",
        "time,lat,lon,elevation,accuracy,bearing,speed,satellites,provider\n"
        "2024-03-05T09:15:10.000Z,48.1,11,,900,,,0,network\n2024-03-05T09:15:11.000Z,48,11,500,4,90,10,9,gps\n",
        {"speed": {1: 36}, "heading": {1: 90}, "latitude": {1: 48}, "altitude": {1: 500}},
    ),
    "bare positions": (
        "a table of positions",
        "Timestamp,Lat,Lng\n1700000000,48,11\n1700000001,48.0001,11\n",
        {"longitude": {0: 11, 1: 11}, "heading": {0: 0, 1: 0}},
    ),
    "Tobii Studio 2": (
        "Tobii",
        "Timestamp\tPupilLeft\tValidityLeft\n0\t3.1\t0\n17\t-1\t4\n33\t3.2\t0\n",
        {"pupil_left": {0: 3.1, 0.033: 3.2}},
    ),
    "Car Scanner in Russian, over midnight": (
        "Car Scanner",
        '"SECONDS";"PID";"VALUE";"UNITS";"LATITUDE";"LONGTITUDE";\n'
        '"86399.5";"Скорость автомобиля";"40";"km/h";"45.5";"15.5";\n'
        '"86399.5";"Средняя скорость";"12";"km/h";"45.5";"15.5";\n'
        '"0.2";"Статус топливной системы";"Closed loop";"";"45.5";"15.5";\n'
        '"0.5";"Скорость автомобиля";"41";"km/h";"45.5";"15.5";\n',
        {"speed": {0: 40, 1: 41}, "longitude": {0: 15.5, 0.7: 15.5, 1: 15.5}},
    ),
    "Car Scanner, wide": (
        "Car Scanner",
        "time,Average speed (mph),Engine RPM (rpm),Speed (GPS) (mph),Vehicle speed (mph),Latitude,Longtitude\n"
        "19:57:30.305,3,,9,10,0,0\n19:57:30.805,,900,,,45.5,15.5\n19:57:31.305,3,,19,20,45.5,15.5\n",
        {"speed": {0: 16.093, 1: 32.187}, "latitude": {0.5: 45.5, 1: 45.5}},
    ),
    "phyphox with decimal commas": (
        "phyphox",
        '"Time (s)";"Latitude (°)";"Longitude (°)";"Height (m)";"Velocity (m/s)";"Direction (°)";'
        '"Horizontal Accuracy (m)";"Vertical Accuracy (°)"\n'
        "5,0E-1;4,8E1;1,1E1;NaN;-1,0E0;-1,0E0;5,0E0;NaN\n1,5E0;4,8E1;1,1E1;5,0E2;2,0E1;9,0E1;5,0E0;3,0E0\n",
        {"speed": {1: 72}, "heading": {1: 90}, "altitude": {1: 500}},
    ),
    "Sensor Logger on an iPhone": (
        "Sensor Logger",
        LOCATION + "1700000000000000000,0,500,48.1,-1,1414,11,-1\n1700000001000000000,1,500,48,90,5,11,10\n"
        "1700000002000000000,2,500,48,0,5,11,0\n",
        {"speed": {1: 36, 2: 0}, "heading": {1: 90}, "latitude": {1: 48, 2: 48}},
    ),
    "RaceChrono 1": (
        "RaceChrono",
        RACECHRONO + "Lap #,Timestamp (s),Latitude (deg),Longitude (deg),Speed (m/s),Speed (km/h),Speed (mph),"
        "Bearing (deg),Lateral Acceleration (G),Throttle Position (%),Trap name\n"
        "N/A,61141.000,47,18,10,36,22.37,200,,,\n1,61142.000,47,18,11,39.6,24.61,201,,,Start\n",
        {"speed": {0: 36, 1: 39.6}, "heading": {0: 200, 1: 201}},
    ),
    "RaceChrono 2": (
        "RaceChrono",
        RACECHRONO + "Time (s),Lap #,Speed (m/s),Elapsed time (s),Speed (m/s) *calc,Lateral acceleration (G) *calc,"
        "X acceleration (G) *acc,Accelerator position (%) *obd\n"
        "1783961940.0,,10,0,9,,0.9,20\n1783961940.5,,10,0.5,9,0.1,0.9,30\n",
        {"speed": {0: 36, 0.5: 36}, "lateral_accel": {0.5: 0.981}, "accelerator": {0: 20, 0.5: 30}},
    ),
    "RaceChrono 3": (
        "RaceChrono",
        RACECHRONO + "timestamp,lap_number,elapsed_time,speed,lateral_acc,speed,gear\nunix time,,s,m/s,G,m/s,\n"
        ",,,100: gps,calc,200: obd,200: obd\n1767150797.5,8,1.0,10,-0.1,9,2\n1767150798.0,8,1.5,10,-0.1,9,2.5\n",
        {"speed": {0: 36, 0.5: 36}, "lateral_accel": {0: -0.981, 0.5: -0.981}},
    ),
    **{
        f"VBOX in {unit}": (
            "VBOX",
            VBOX.format(unit),
            {"speed": {1: kmh, 2: kmh}, "latitude": {1: 52, 2: 52}, "longitude": {1: -1, 2: -1}},
        )
        for unit, kmh in {"kmh": 50, "knots": 92.6, "mph": 80.467}.items()
    },
    "VBOX from a phone that counts no satellites": (
        "VBOX",
        VBOX.format("kmh").replace("137 ", "000 "),
        {"speed": {0: 0, 1: 50, 2: 50}},
    ),
    "OpenDS 4": (
        "OpenDS",
        OPENDS + "Position (x,y,z) : Rotation (x,y,z,w) : Speed (km/h) : Steering Wheel Position [-1,1] : "
        "Gas Pedal Position : Brake Pedal Position : Engine Running : Front Position(x,y,z) : Reference Objects\n"
        "1700000000000:2024-03-05 09.15.10.000:1:2:3:0:1:0:-2.0E-4:40.0:0.1:0.3:0.0:true:1:2:3:[]\n"
        "1700000000050:2024-03-05 09.15.10.050:1:2:3:0:1:0:-2.0E-4:40.0:0.1:0.0:0.5:true:1:2:3:[]\n",
        {"speed": {0: 40, 0.05: 40}, "steering_angle": {0: 45, 0.05: 45}, "brake": {0: 0, 0.05: 50}},
    ),
    "SimObserver": (
        "SimObserver",
        "DatTime SimTime MediaTime Throttle Brake Gear Heading HeadwayTime Steer Velocity GazeObj\n"
        "1.1 9.1 5.2 9 0 3 0.1 486.5 0.1 20 Mirror\n2.1 10.1 6.2 0 30 3 0.1 2.5 . 20 None\n",
        {"steering_angle": {0: -5.73}, "accelerator": {0: 10, 1: 0}, "headway": {1: 2.5}, "heading": {}},
    ),
    "EmbracePlus": (
        "Empatica",
        "timestamp_unix,timestamp_iso,participant_full_id,pulse_rate_bpm,missing_value_reason\n"
        "1700000040000,2023-11-14T22:14:00Z,1-1,70,\n1700000100000,2023-11-14T22:15:00Z,1-1,,device_not_worn\n"
        "1700000160000,2023-11-14T22:16:00Z,1-1,72,\n",
        {"heart_rate": {0: 70, 120: 72}},
    ),
    "Pupil Core's pupils": (
        "Pupil Labs",
        "pupil_timestamp,world_index,eye_id,confidence,norm_pos_x,diameter,method,diameter_3d,model_id\n"
        "50000.00,0,0,0.9,0.4,40,2d c++,,\n50000.00,0,0,0.9,0.4,40,pye3d,3.5,1\n"
        "50000.01,0,1,0.9,0.4,40,pye3d,3.7,1\n50000.02,0,1,0.1,0.4,9,pye3d,0.9,1\n",
        {"pupil_right": {0: 3.5}, "pupil_left": {0.01: 3.7}, "gaze_x": {}},
    ),
    "Pupil Core's gaze": (
        "Pupil Labs",
        "gaze_timestamp,world_index,confidence,norm_pos_x,norm_pos_y,base_data\n"
        "-20.00,0,0.9,0.6,0.5,-20.0-0\n-19.99,0,0.2,0.9,0.9,-19.99-0\n",
        {"gaze_x": {0: 10}, "gaze_y": {0: 0}},
    ),
    "Neon's gaze": (
        "Pupil Labs",
        NEON_GAZE + "a,b,1700000000000000000,800,1.0,,5.5,-2\na,b,1700000000005000000,800,1.0,1,6,-30\n"
        "a,b,1700000000010000000,800,0.0,,7,-2\na,b,1700000000015000000,800,1.0,,8,-2\n",
        {"gaze_x": {0: 5.5, 0.015: 8}},
    ),
    **{
        f"Tobii Pro Lab in {unit}": (
            "Tobii",
            "Recording timestamp\tSensor\tEvent\tGaze point X\tGaze direction left X\tGaze direction left Y\t"
            "Pupil diameter left\tValidity left\n0\t\tRecordingStart\t\t\t\t\t\n"
            f"{step}\tEye Tracker\t\t900\t0,50000\t0,00000\t3,101\tValid\n{2 * step}\tEye Tracker\t\t\t\t\t\tInvalid\n"
            f"{3 * step}\tMouse\t\t\t\t\t\t\n{4 * step}\tEye Tracker\t\t900\t0,00000\t0,50000\t3,102\tValid\n",
            {"gaze_x": {0: 30, 0.06: 0}, "gaze_y": {0: 0, 0.06: -30}, "pupil_left": {0: 3.101, 0.06: 3.102}},
        )
        for unit, step in {"ms": 20, "microseconds": 20_000}.items()
    },
    "Tobii Studio": (
        "Tobii",
        "ParticipantName\tRecordingTimestamp\tGazePointX (ADCSpx)\tPupilLeft\tPupilRight\tValidityLeft\n"
        "P1\t0\t900\t3.10\t3.20\t0\nP1\t8\t900\t-1\t3.20\t4\n",
        {"pupil_left": {0: 3.1}, "pupil_right": {0: 3.2, 0.008: 3.2}, "gaze_x": {}},
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_option(tmp_path, capsys, caplog, name):
    app, text, expected = EXPORTS[name]
    (tmp_path / "export.csv").write_text(text, encoding="utf-8")
    samples = decoded(capsys, tmp_path / "export.csv")
    assert {channel: samples.get(channel, {}) for channel in expected} == expected
    assert app in caplog.text


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (E4, {"eda": {0.25: 2.5}, "heart_rate": {10: 85}, "beat_interval": {19.5: 750, 20.3: 800}}),
        (
            {
                "Accelerometer.csv": "time,seconds_elapsed,z,y,x\n1700000000000000000,0,1,2,3\n",
                "HeartRate.csv": "time,seconds_elapsed,bpm\n1700000001500000000,1.5,80\n",
                "Location.csv": LOCATION + "1700000001000000000,1,,48,-1,5,11,0\n1700000002000000000,2,,48,-1,5,11,0\n",
                "LocationNetwork.csv": LOCATION + "1700000001200000000,1.2,,49,-1,50,12,0\n",
                "Metadata.csv": "version,device name,recording time\n3,Pixel,2023-11-14_22-13-20\n",
            },
            {"speed": {0: 0, 1: 0}, "latitude": {0: 48, 1: 48}, "longitude": {0: 11, 1: 11}, "heart_rate": {0.5: 80}},
        ),
        (
            {
                "gaze.csv": NEON_GAZE + "a,b,1700000000000000000,800,1.0,,5.5,-2\n",
                "3d_eye_states.csv": "timestamp [ns],pupil diameter left [mm],pupil diameter right [mm]\n"
                "1700000000005000000,3.1,3.2\n",
                "fixations.csv": "fixation id,start timestamp [ns],azimuth [deg],elevation [deg]\n1,17000,9,9\n",
                "info.json": "{}",
            },
            {"gaze_x": {0: 5.5}, "gaze_y": {0: -2}, "pupil_left": {0.005: 3.1}, "pupil_right": {0.005: 3.2}},
        ),
    ],
    ids=["Empatica", "Sensor Logger", "Neon"],
)
def test_the_files_of_one_export_share_a_clock(tmp_path, capsys, files, expected, zipped):
    export = tmp_path / "export"
    if zipped:
        with zipfile.ZipFile(export, "w") as archive:
            for name, text in files.items():
                archive.writestr(f"2024-03-05/{name}", text)
    else:
        export.mkdir()
        for name, text in files.items():
            (export / name).write_text(text)
    assert decoded(capsys, export) == expected


@pytest.mark.parametrize("name", ["EDA.csv", "HR.csv", "IBI.csv"])
@pytest.mark.parametrize("title", ["Participant 7\r\n\r\n", "2024 study,7\n"])
def test_a_wristbands_file_may_have_been_given_a_title(tmp_path, capsys, name, title):
    for each, text in E4.items():
        (tmp_path / each).write_text(text)
    clean = decoded(capsys, tmp_path)
    (tmp_path / name).write_text(title + E4[name])
    assert decoded(capsys, tmp_path) == clean


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("Gyroscope.csv", "time,seconds_elapsed,z,y,x\n1700000000000000000,0,1,2,3\n", "phone's axes"),
        ("Raw Data.csv", '"Time (s)","Linear Acceleration x (m/s^2)"\n0.0E0,1.0E-1\n', "phone's axes"),
        ("TEMP.csv", E4["TEMP.csv"], "EDA.csv"),
    ],
)
def test_a_file_with_nothing_of_use_says_which_to_give(tmp_path, capsys, name, text, reason):
    (tmp_path / name).write_text(text)
    assert reason in refusal(capsys, tmp_path / name)


def test_lat_and_long_beside_driving_signals_are_no_position(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("t,speed,lat,long\n0,50,0.2,1.5\n")
    assert set(decoded(capsys, tmp_path / "a.csv")) == {"speed"}


def test_a_header_that_spaces_part_otherwise_than_its_rows_names_the_separator(tmp_path, capsys):
    (tmp_path / "a.dat").write_text("VidTime SimTime Lead car Velocity\n0 0 7 20\n")
    assert "--separator" in refusal(capsys, tmp_path / "a.dat")


def test_a_lost_cell_between_spaces_never_shifts_an_apps_columns(tmp_path, capsys):
    (tmp_path / "a.dat").write_text("VidTime SimTime Velocity Throttle\n0 0 20 5\n1 1 5\n2 2 20 5\n")
    assert "line 3: 3 cells under 4" in refusal(capsys, tmp_path / "a.dat")


def test_a_real_wristbands_folder_and_a_real_loggers_trip(data, capsys):
    body = decoded(capsys, data / "eda/S05")
    assert (body["eda"][0.25], body["heart_rate"][10], body["beat_interval"][19.453]) == (0.83, 85, 781.2)
    car = decoded(capsys, data / "drives/seat/2017-08-01_Seat_Leon_KA_KA_Frei.csv.gz")
    assert (set(car), min(car["accelerator"].values())) == ({"speed", "accelerator"}, 14.1)


REPORTED = {
    "carscanner-long/drive.csv": {"speed": {0: 40, 9: 49}},
    "empatica-eda/EDA.csv": {"eda": {0: 2, 1: 2.04, 5: 2.2}},
    "gpx/drive.gpx": {"latitude": {0: 48, 5: 48.0005}, "speed": {2: pytest.approx(40, abs=0.1)}},
    "opends/carData.txt": {"speed": {0: 40, 1: 50}},
    "phone-speed-no-unit/Location.csv": {"speed": {0: 72, 10: 72}},
    "pupil-confidence/gaze_positions.csv": {"gaze_x": {0: 0, 0.18: 0, 0.2: None, 0.38: None, 0.4: 0}},
    "repeated-heading/lap.csv": {"speed": {0: 72, 1: 90}},
    "space-separated/drive.dat": {"speed": {0: None, 0.5: 81, 1: 90}},
    "tobii-decimal-comma/export.tsv": {"pupil_left": {0: 3.101, 1: 3.151}},
    "torque-two-brackets/trackLog.csv": {"speed": {0: 40, 9: 49}},
    "units-row-lost/lap.csv": {"speed": {0: 72, 0.5: 81, 1: 90}},
    "vbox/lap.vbo": {"speed": {0: 60, 1: 61, 2: 62, 3: 63}},
}


@pytest.mark.parametrize("name", REPORTED)
def test_each_table_that_people_have_reported(data, capsys, name):
    samples = decoded(capsys, data.parent / "inputs/files" / name)
    for channel, expected in REPORTED[name].items():
        assert {t: samples[channel].get(t) for t in expected} == expected
