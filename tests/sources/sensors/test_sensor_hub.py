import json
import subprocess
import sys
import threading
from dataclasses import asdict

import pytest

from driveload.core.errors import UserError
from driveload.vehicles.profile import load_vehicle
from support.chips import Ads1115, FakeBus, Mpu6050
from support.sensors import Port, bench, sentence, settings_of
from support.vehicles import model_car

GRIP = "[adc.a0]\nchannel = 'grip'\n"


def test_without_sensors_nothing_comes_and_no_device_library_is_imported():
    with bench("") as running:
        running.poll()
    assert (running.samples, running.events, running.hub.health()) == ([], [], [])
    code = "import sys, driveload.sources.sensors.hub; print({'serial', 'smbus2', 'pynmea2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).strip() == "set()"


def test_a_read_that_hangs_stalls_only_its_own_device(monkeypatch):
    released = threading.Event()
    FakeBus(monkeypatch, {0x48: Ads1115(1.0), 0x68: Mpu6050(released.wait)})
    with bench(GRIP + "[imu]") as running:
        running.until(lambda: [each["state"] for each in running.hub.health()] == ["up", "stalled"], running.hurry)
        count = len(running.values("grip"))
        running.until(lambda: len(running.values("grip")) > count)
    released.set()
    event = next(event for event in running.events if event.data["source"] == "imu")
    assert (event.kind, event.data["state"]) == ("health", "stalled")
    assert event.data["detail"].startswith("i2c-1: a read has not come back")


def test_a_gps_and_an_imu_need_no_vehicle(monkeypatch, tmp_path):
    FakeBus(monkeypatch, {0x68: Mpu6050()})
    port = Port(tmp_path / "tty").plug()
    with bench(f"[imu]\nforward = 'y'\n[gps]\nport = '{port.path}'") as running:

        def stand_still():
            running.hub.observe(None)
            running.clock.skipped += 20_000_000
            port.send(sentence(f"GPRMC,{running.clock.now() // 10**8:06},A,4807.038,N,01131.000,E,0.1,,010125,,"))

        running.until(lambda: running.values("lateral_accel"), stand_still)
    port.unplug()
    assert [running.values(name)[0] for name in ("speed", "yaw_rate", "lateral_accel")] == pytest.approx(
        [0.185, 0, 0], abs=0.2
    )


def test_an_imu_is_not_opened_where_the_bus_has_its_channels(caplog):
    with bench("[imu]", model_car()) as running:
        assert running.health["channels"] == ["longitudinal_accel"]
    with bench("[imu]", load_vehicle("rav4")) as running:
        assert running.hub.health() == []
    assert "[imu]: not used" in caplog.text


def test_settings_are_plain_data():
    settings = settings_of(
        GRIP + "[imu]\nforward = '+X'\n[gps]\nport = '/none/a'\n[serial]\nport = '/none/b'\nchannels = 'eda'"
    )
    stored = json.loads(json.dumps(asdict(settings)))["tables"]
    assert (stored["imu"]["forward"], stored["gps"]["baud"], stored["serial"][0]["channels"]) == ("x", 9600, ["eda"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gps = '/none/a'", "'gps' must be a table"),
        ("[gps]", r"\[gps\]: 'port' is missing"),
        ("[gps]\nport = 'ttyACM0'", "whole path"),
        ("[gps]\nport = '/none/a'\nbaudrate = 1", "did you mean 'baud'"),
        ("[gps]\nport = '/none/a'\nbaud = 0", "'baud' must be from"),
        ("[gps]\nport = '/none/a'\n[serial]\nport = '/none/a'\nchannels = 'eda'", "two sensors have the port"),
        ("[imu]\naddress = 68", "address = 0x68"),
        ("[imu]\nforward = 'front'", "'forward' cannot be"),
        ("[imu]\nbus = -1", "'bus' must be"),
        ("adc = [1]", "'adc' must be a table"),
        ("[adc]", "no inputs"),
        ("[adc]\naddress = 48", "0x48, 0x49"),
        (GRIP + "gain = 3", r"\[adc.a0\]: 'gain' must be"),
        (GRIP + "gain = 2\nmax_volts = 3.3", "at most 2.048"),
        (GRIP + "scale = 0", "cannot be 0"),
        (GRIP + "[adc.a1]\nchannel = 'grip'", r"'grip' already comes from \[adc\]"),
        ("[adc.a0]\nchannel = 'brake'", "'brake' already comes from the vehicle profile"),
        ("[serial]\nport = '/none/a'", "'channels' must list"),
        ("[serial]\nport = '/none/a'\nchannels = ['gripp']", "unknown channel 'gripp'.*did you mean 'grip'"),
    ],
)
def test_a_mistake_names_the_file_and_the_mend(text, message):
    with pytest.raises(UserError, match=f"^car.toml.*{message}"), bench(text, model_car()):
        pass
